#include "views/summary_notes.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "model/merge.h"

namespace jobtop {
namespace {

// The scheduler does not say which of a job's nodes failed, so this note names the nodes that fell
// silent.
std::string NodeFailureNote(const v1::Run& run) {
  if (run.facts().state() != v1::JOB_STATE_NODE_FAIL) return "";
  std::vector<std::string> failed;
  std::optional<double> figures_time;
  for (const v1::RunNode& node : run.nodes()) {
    if (node.has_interrupted_time() || node.status() == v1::NODE_STATUS_MISSING)
      failed.push_back(node.name());
    if (node.has_interrupted_time())
      figures_time = std::min(figures_time.value_or(INFINITY), node.interrupted_time());
  }
  if (failed.empty()) return "";
  return absl::StrCat(failed.size() == 1 ? "Node " : "Nodes ", CompressHostList(failed),
                      " failed at ", FormatLocalTime(run.facts().end_time()), ".",
                      figures_time ? absl::StrCat(" The figures from there go up to ",
                                                  FormatLocalTime(*figures_time), ".")
                                   : "");
}

void AddMeasurementNotes(const v1::Run& run, std::vector<std::string>& notes) {
  const v1::Provenance& provenance = run.provenance();
  const auto note_if = [&notes](bool holds, const char* note) {
    if (holds) notes.emplace_back(note);
  };
  note_if(provenance.cpu() == v1::SOURCE_PROC,
          "The job had no cgroup that counts CPU time, so a little of that time may be missing.");
  const bool lost_exits = HasGap(provenance, v1::GAP_EXITS_LOST);
  note_if(provenance.commands() == v1::SOURCE_PROC && !lost_exits,
          "The kernel's exit records were not available, so very short commands are not listed by "
          "name, and some of their work may be missing.");
  note_if(PeakIsInDoubt(run.usage()) && provenance.memory() != v1::SOURCE_CGROUP,
          "The job had no cgroup that counts memory, so files in tmpfs and short spikes could only "
          "be estimated.");
  note_if(HasGap(provenance, v1::GAP_RESTARTED),
          "jobtopd was restarted during the job. Commands that ended at that time may not be "
          "listed by name.");
  note_if(
      lost_exits,
      "Processes were starting too fast on the node for jobtopd to take all their exit "
      "records. Some commands may not be listed by name, and some of their I/O may be missing.");
  note_if(HasGap(provenance, v1::GAP_SAMPLED_LESS),
          "jobtopd sampled less often to save CPU time, so the timeline has less detail.");
}

}  // namespace

std::string EarlierAttemptName(const v1::Run& earlier) {
  if (!earlier.facts().has_start_time()) return "An earlier attempt";
  return "An earlier attempt, from " + FormatLocalTime(earlier.facts().start_time());
}

std::string EarlierAttemptNote(const v1::Run& earlier) {
  if (!earlier.usage().has_cpu_seconds()) return "";
  return EarlierAttemptName(earlier) + (earlier.facts().has_start_time() ? ", used " : " used ") +
         FormatDuration(earlier.usage().cpu_seconds()) + " of CPU time.";
}

std::string ComponentNote(const v1::Facts& facts) {
  const size_t mark = facts.display_id().find('+');
  if (mark == std::string::npos) return "";
  return absl::StrCat("This is only component ", facts.display_id().substr(mark + 1),
                      " of a heterogeneous job. 'jobtop summary ",
                      facts.display_id().substr(0, mark), "' shows all its components.");
}

std::vector<std::string> Caveats(const v1::Run& run, bool verbose) {
  const v1::Provenance& provenance = run.provenance();
  if (run.from_accounting())
    return {
        "These figures come from the scheduler's records. The memory peak there can miss short "
        "spikes or include cached files, and CPU use is known only as an average."};
  std::vector<std::string> notes;
  const auto note_if = [&notes](bool holds, std::string note) {
    if (holds) notes.push_back(std::move(note));
  };
  const std::string node_failure = NodeFailureNote(run);
  note_if(!node_failure.empty(), node_failure);
  for (const v1::Unanswered& each : run.unanswered())
    notes.push_back(absl::StrCat("This summary lacks ", each.missing(), ": ", each.problem(), "."));
  note_if(run.facts().state() == v1::JOB_STATE_ENDED && !run.facts_inferred(),
          absl::StrCat("The job's exit status is not known here. Once the scheduler has recorded "
                       "it, 'jobtop summary ",
                       run.facts().display_id(), "' gives a grade and advice."));
  const std::vector<std::string> missing = MissingNodes(run);
  note_if(!missing.empty(), "Partial: these figures leave out " + CompressHostList(missing) + ".");
  note_if(run.facts().hosts_incomplete(),
          "Partial: the scheduler has not named all the job's nodes, so some may be left out.");
  note_if(run.facts_inferred() && run.unanswered().empty(),
          "The scheduler was not asked, so the times and limits are those that the nodes saw.");
  note_if(run.facts().has_end_time() && run.has_wall_seconds() &&
              run.wall_seconds() < provenance.interval_seconds() &&
              provenance.io() == v1::SOURCE_PROC,
          absl::StrCat("The job was shorter than the ", provenance.interval_seconds(),
                       " s between samples, so some figures are rough."));
  note_if(PeakIsInDoubt(run.usage()),
          "The memory peak is known only as a range. Ask for enough to cover the higher figure.");
  note_if(std::ranges::all_of(
              run.nodes(),
              [](const v1::RunNode& node) { return node.status() == v1::NODE_STATUS_IDLE; }),
          "The job has not run anything on its nodes.");
  note_if(HasGap(provenance, v1::GAP_INTERRUPTED) && node_failure.empty(),
          "Partial: jobtop was not running on a node when the job ended, so the figures stop "
          "early.");
  note_if(HasGap(provenance, v1::GAP_START_UNSEEN),
          "jobtop began to measure after the job had started, so early commands and I/O may be "
          "missing.");
  note_if(run.equipment().partial() && missing.empty() && provenance.gaps().empty(),
          "A device did not answer for a while, so the figures for GPUs, energy or network traffic "
          "may be too low.");
  note_if(HasGap(provenance, v1::GAP_END_UNSEEN),
          "The job's last moments may be missing, because its counters were removed before they "
          "could be read.");
  note_if(HasGap(provenance, v1::GAP_LEFT_RUNNING),
          "The job left processes running. They are counted only up to the job's end.");
  note_if(HasGap(provenance, v1::GAP_EXITS_LOST) && provenance.cpu() == v1::SOURCE_PROC,
          "jobtop could not follow every process for a while, so the CPU time may be too low.");
  if (verbose) AddMeasurementNotes(run, notes);
  return notes;
}

}  // namespace jobtop

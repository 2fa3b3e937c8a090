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

// The scheduler does not say which of a job's nodes failed, but those are the ones that fell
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

}  // namespace

std::string ComponentNote(const v1::Facts& facts) {
  const size_t mark = facts.display_id().find('+');
  if (mark == std::string::npos) return "";
  return absl::StrCat("This is only component ", facts.display_id().substr(mark + 1),
                      " of a heterogeneous job. 'jobtop summary ",
                      facts.display_id().substr(0, mark), "' shows all its components.");
}

uint64_t MemoryTolerance(const v1::Usage& usage) {
  return std::max(usage.memory_peak_bytes() / 20, 16 * kMiB);
}

bool PeakIsInDoubt(const v1::Usage& usage) {
  return usage.memory_peak_upper_bytes() > usage.memory_peak_bytes() + MemoryTolerance(usage);
}

std::vector<std::string> Caveats(const v1::Run& run) {
  const v1::Provenance& provenance = run.provenance();
  if (run.from_accounting())
    return {
        "These are the scheduler's own figures. Its memory peak can miss spikes, or include page "
        "cache, and nothing shows how busy its busiest moments were."};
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
          "Partial: the scheduler has not named all its nodes, so some may be left out.");
  note_if(run.facts_inferred() && run.unanswered().empty(),
          "No scheduler was asked: times and limits are as the nodes saw them.");
  note_if(run.facts().has_end_time() && run.has_wall_seconds() &&
              run.wall_seconds() < provenance.interval_seconds() &&
              provenance.io() == v1::SOURCE_PROC,
          absl::StrCat("The job was shorter than the ", provenance.interval_seconds(),
                       " s between samples, so some figures are rough."));
  note_if(provenance.cpu() == v1::SOURCE_PROC,
          "No cgroup counts its CPU time: samples of /proc can miss some.");
  if (provenance.commands() == v1::SOURCE_PROC) {
    notes.emplace_back(
        provenance.cpu() == v1::SOURCE_CGROUP
            ? "No exit records: brief commands go unnamed, and their I/O may be missed."
            : "No exit records: brief commands go unnamed, and count only if waited for.");
  }
  note_if(PeakIsInDoubt(run.usage()) && provenance.memory() != v1::SOURCE_CGROUP,
          "No cgroup counts its memory, so tmpfs files and brief spikes leave doubt.");
  note_if(PeakIsInDoubt(run.usage()),
          "The memory peak is not certain: ask for enough to cover the top of its range.");
  note_if(std::ranges::all_of(
              run.nodes(),
              [](const v1::RunNode& node) { return node.status() == v1::NODE_STATUS_IDLE; }),
          "No step has run.");
  note_if(HasGap(provenance, v1::GAP_INTERRUPTED) && node_failure.empty(),
          "Incomplete: the job ended while jobtopd was down, so its end is missing.");
  note_if(HasGap(provenance, v1::GAP_START_UNSEEN),
          "jobtopd started after the job did, so early commands and I/O may be missing.");
  note_if(HasGap(provenance, v1::GAP_RESTARTED),
          "jobtopd was restarted: commands that ended around then may be unnamed.");
  note_if(HasGap(provenance, v1::GAP_EXITS_LOST),
          "The kernel dropped exit records, so some commands may be unnamed.");
  note_if(run.equipment().partial() && missing.empty() && provenance.gaps().empty(),
          "A driver or counter did not answer, so figures for GPUs, energy or traffic may be low.");
  note_if(HasGap(provenance, v1::GAP_SAMPLED_LESS),
          "jobtopd was over its CPU budget and sampled less often, so the timeline is coarser.");
  note_if(HasGap(provenance, v1::GAP_END_UNSEEN),
          "Its cgroup went before a last reading, so its last moments may be missing.");
  note_if(HasGap(provenance, v1::GAP_LEFT_RUNNING),
          "It left processes running, which are counted up to its end.");
  return notes;
}

}  // namespace jobtop

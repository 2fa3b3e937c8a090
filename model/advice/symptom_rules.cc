// Rules that name a cause other than the job's request: a hang, a leak, or other work on its CPUs.
#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"
#include "model/advice/java_rule.h"
#include "model/advice/low_use.h"
#include "model/advice/rules.h"
#include "model/progress.h"
#include "model/timeline.h"
#include "model/timeline_digest.h"

namespace jobtop {
namespace {

std::string DescribeHang(const Hang& hang) {
  const std::string time = FormatLocalTime(hang.time);
  const std::string length = FormatDuration(hang.seconds);
  if (hang.sign == Hang::Sign::kNeverWorked)
    return absl::StrCat("The job probably hung at its start, or just after: for the last ", length,
                        " it used no CPU and wrote nothing.");
  if (hang.sign == Hang::Sign::kWentIdle)
    return absl::StrCat("The job probably hung at ", time, ": for the next ", length,
                        " it used no CPU and wrote nothing.");
  if (hang.sign == Hang::Sign::kStalled)
    return absl::StrCat("The job probably hung at ", time, ": for the next ", length,
                        " it used next to no CPU, and read and wrote next to nothing.");
  if (hang.gpus_spun)
    return absl::StrCat("The job probably hung at ", time, ": for the next ", length,
                        " its GPUs were fully busy but drew almost no power, as they do when they "
                        "wait for each other in NCCL.");
  if (hang.sign == Hang::Sign::kSpun)
    return absl::StrCat("The job probably hung at ", time, ": for the next ", length,
                        " its CPUs were busy only with waiting, as they are in a deadlock.");
  return absl::StrCat("The job probably hung at ", time,
                      ": it wrote regularly until then, and nothing for the next ", length, ".");
}

std::string WhereToLook(const v1::Run& run, const Hang& hang) {
  if (run.usage().oom_kills() > 0)
    return "It may have waited for a process that was killed for lack of memory, so cure that "
           "first.";
  if (hang.sign == Hang::Sign::kSpun)
    return "Find out from its stacks what it waited for, such as a message that was never sent, or "
           "a call that not every rank made.";
  if (run.stacks_were_kept())
    return absl::StrCat("'jobtop stack ", run.facts().display_id(),
                        "' shows what each of its threads waited for, and the end of its output "
                        "may say why.");
  if (hang.sign != Hang::Sign::kOutputStopped)
    return "Find out from the end of its output what it waited for, such as input, a lock or a "
           "server.";
  return "A stuck program can keep its CPUs busy, as MPI ranks do in a deadlock. Read the end of "
         "its output before you run it again.";
}

MaybeFinding Stalled(const Evidence& evidence) {
  const v1::JobState state = evidence.facts.state();
  if (evidence.ended_well() || state == v1::JOB_STATE_ENDED || state == v1::JOB_STATE_SUSPENDED)
    return std::nullopt;
  const std::optional<Hang> hang = FindHang(evidence.run);
  if (!hang) return std::nullopt;
  // A job that is still idle may yet go on, and one that ended by itself did go on.
  const bool was_stopped = state == v1::JOB_STATE_TIMEOUT || state == v1::JOB_STATE_CANCELLED ||
                           evidence.run.usage().oom_kills() > 0;
  const bool spun = hang->sign == Hang::Sign::kSpun;
  if (!spun &&
      (evidence.facts.request().interactive() || (!hang->output_was_regular && !was_stopped)))
    return std::nullopt;
  return Finding{.text = absl::StrCat(
                     DescribeHang(*hang),
                     state == v1::JOB_STATE_TIMEOUT ? " If so, more time would not help. " : " ",
                     WhereToLook(evidence.run, *hang)),
                 .saving = 4,
                 .explains = {.idle_cpus = true, .long_run = true},
                 .why_no_grade = spun ? "the job has stopped making progress" : ""};
}

std::string GrowthRateText(const MemoryGrowth& growth) {
  const double each_second = (growth.to_bytes - growth.from_bytes) / growth.seconds;
  return growth.seconds < 3600 ? FormatSize(60 * each_second) + " a minute"
                               : FormatSize(3600 * each_second) + " an hour";
}

MaybeFinding MemoryLeak(const Evidence& evidence) {
  const v1::RunNode* worst = nullptr;
  MemoryGrowth growth;
  for (const v1::RunNode& node : evidence.run.nodes()) {
    const std::optional<MemoryGrowth> found = GrowthToTheEndOf(node);
    if (!found || found->to_bytes <= growth.to_bytes) continue;
    worst = &node;
    growth = *found;
  }
  if (worst == nullptr) return std::nullopt;
  const bool was_killed = worst->usage().oom_kills() > 0;
  const bool is_files =
      static_cast<double>(worst->usage().tmpfs_peak_bytes()) > growth.to_bytes / 2;
  const char* until = evidence.is_running() ? "so far" : "until the job ended";
  return Finding{
      .text = absl::StrCat(
          "The job probably has a memory leak: its memory",
          evidence.run.nodes_size() > 1 ? " on " + worst->name() : "", " grew steadily by ",
          GrowthRateText(growth), " ", was_killed ? "until it ran out" : until, ". ",
          was_killed ? "More memory may only delay that. " : "A longer run would need more. ",
          is_files ? "Most of it was shared memory, so look for files that pile up in /dev/shm or "
                     "/tmp."
                   : "Look for data that the program keeps after it is done with it."),
      .saving = was_killed ? 2.5 : 0.2};
}

// Returns the mean number of CPUs that the job was ready to use on a node, and that other work had
// instead. Threads also wait when the job itself has more of them than CPUs, or when a quota holds
// them back; those waits are left out.
double CpusTakenOn(const NodeUse& use, double wall_seconds) {
  const v1::Usage& usage = use.node->usage();
  if (!use.threads.is_known || usage.cpu_throttled_seconds() > 0.05 * wall_seconds) return 0;
  const double own_excess = std::max(use.threads.crowded_threads - use.threads.crowded_cpus, 0.0);
  const double waiting = usage.run_queue_seconds() / wall_seconds;
  const double taken = std::min(waiting - own_excess, use.cpus - use.busy_cpus);

  // Threads that stayed ready to run, and that had a CPU each, should have kept those CPUs busy.
  const double with_room = std::min(use.threads.busy_threads - own_excess, use.cpus);
  if (with_room - use.busy_cpus >= taken / 2) return taken;
  // The counts of threads miss processes that live for only seconds. If such processes had waited
  // for each other, the job would have filled its CPUs at those times.
  const double wanted = use.busy_cpus + waiting;
  const bool never_filled_them = own_excess < 0.1 && wanted <= 1.1 * use.cpus &&
                                 MostCpusBusyAtOnce(CpuLoadsOf(*use.node)) < 0.85 * wanted;
  return never_filled_them ? taken : 0;
}

MaybeFinding CpusTaken(const Evidence& evidence) {
  constexpr double kFewestCpus = 0.2;
  if (!evidence.is_long_enough()) return std::nullopt;
  const NodeUse* worst = nullptr;
  double worst_share = 0.25;  // A smaller loss lowers the grade by at most a letter or two.
  for (const NodeUse& use : evidence.nodes) {
    const double taken = CpusTakenOn(use, evidence.wall_seconds);
    if (taken < kFewestCpus || taken / (taken + use.busy_cpus) < worst_share) continue;
    worst = &use;
    worst_share = taken / (taken + use.busy_cpus);
  }
  if (worst == nullptr) return std::nullopt;
  const bool has_scheduler = evidence.facts.scheduler() != "run";
  return Finding{
      .text = absl::StrFormat(
          "Other work on %s took the job's CPUs: the job got only %.0f%% of the CPU time that it "
          "was ready to use, and waited for the rest. That is not the job's fault. %s",
          has_scheduler ? worst->node->name() : "this machine", 100 * (1 - worst_share),
          has_scheduler ? "If it happens again, show this summary to your cluster's support."
                        : "Run it again when the machine is less busy."),
      .saving = 1.5,
      .explains = {.idle_cpus = true},
      .why_no_grade = "other work took the job's CPUs"};
}

}  // namespace

std::span<const BehaviourRule> SymptomRules() {
  static constexpr auto kRules = std::to_array<BehaviourRule>({{"stalled", Stalled},
                                                               {"java-heap", JavaHeap},
                                                               {"memory-leak", MemoryLeak},
                                                               {"cpus-taken", CpusTaken}});
  return kRules;
}

}  // namespace jobtop

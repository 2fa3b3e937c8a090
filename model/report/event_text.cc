#include "model/report/event_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"

namespace jobtop {
namespace {

std::string TimeInRun(double time, const v1::Run& run) {
  return BriefTime(time, run.facts().start_time() + run.wall_seconds());
}

// Returns "Since 02:00 (40 min)", "At 02:00 (40 s)" or "From 02:00 to 02:40 (40 min)".
std::string WhenItWas(const v1::Event& event, const v1::Run& run) {
  const std::string start = TimeInRun(event.start_time(), run);
  const std::string length = " (" + RoughDuration(event.end_time() - event.start_time()) + ")";
  if (IsOngoing(event, run)) return "Since " + start + length;
  const std::string end = event.lasts() ? "its end" : TimeInRun(event.end_time(), run);
  return end == start ? "At " + start + length : absl::StrCat("From ", start, " to ", end, length);
}

std::string NodesOfEvent(const v1::Event& event) {
  constexpr int kMostNamed = 64;
  if (event.nodes_size() >= kMostNamed) return "many nodes";
  std::vector<std::string> names(event.nodes().begin(), event.nodes().end());
  SortNodeNames(names);
  return BriefNodeList(names);
}

std::string WhereItWas(const v1::Event& event, const v1::Run& run) {
  return run.nodes_size() > 1 ? " on " + NodesOfEvent(event) : "";
}

std::string InBrackets(const std::string& text) { return text.empty() ? "" : " (" + text + ")"; }

bool IsOnAllNodes(const v1::Event& event, const v1::Run& run) {
  return event.count() >= static_cast<uint32_t>(run.nodes_size());
}

std::string IdleNodesClause(const v1::Event& event, const v1::Run& run) {
  if (IsOnAllNodes(event, run)) return "used next to no CPU time and next to no I/O";
  return absl::StrCat("left ", event.count(), " of its ", run.nodes_size(), " nodes idle",
                      event.count() > 8 ? "" : InBrackets(NodesOfEvent(event)));
}

std::string IdleGpusClause(const v1::Event& event, const v1::Run& run) {
  const auto held = std::max<uint64_t>(run.facts().gpu_count(), run.equipment().gpus_size());
  if (held > event.count())
    return absl::StrCat("left ", event.count(), " of its ", held, " GPUs idle",
                        WhereItWas(event, run));
  return event.count() == 1 ? "left its GPU idle"
                            : absl::StrCat("left all ", event.count(), " of its GPUs idle");
}

std::string StallClause(const v1::Event& event, const v1::Run& run) {
  const bool spins = event.lasts() && run.progress().spins_in_stall();
  return absl::StrCat("made no progress", spins ? ", though it kept CPUs or GPUs busy with waiting"
                                                : ", and its processes stayed in the same calls");
}

std::string MemoryLimitText(const v1::Event& event, const v1::Run& run) {
  std::string text =
      absl::StrFormat("%s, the job %s up to %.0f%% of its memory limit%s.", WhenItWas(event, run),
                      IsOngoing(event, run) ? "has used" : "used",
                      100 * std::min(event.memory_share(), 1.0), WhereItWas(event, run));
  if (IsOngoing(event, run) && event.has_full_time())
    absl::StrAppend(&text, " Its memory is still growing, and will reach the limit in about ",
                    RoughDuration(std::max(event.full_time() - event.end_time(), 1.0)), ".");
  return text;
}

std::string IdleNodesAdvice(const v1::Event& event, const v1::Run& run,
                            absl::string_view launcher) {
  if (!IsOnAllNodes(event, run))
    return absl::StrCat(
        "A job's script runs only on its first node. To use the others, start an MPI program with "
        "mpirun",
        launcher.empty() ? "" : " or ", launcher, ". Otherwise ask for fewer nodes.");
  if (run.facts().request().interactive())
    return "End an interactive session once you no longer need it, so that others can have what it "
           "holds.";
  return "A job like this may be waiting for input, or may have hung. Look at its output, and "
         "cancel it if it is still running and will not go on.";
}

}  // namespace

bool IsOngoing(const v1::Event& event, const v1::Run& run) {
  return event.lasts() && run.facts().state() == v1::JOB_STATE_RUNNING;
}

std::string EventHeadline(const v1::Event& event, const v1::Run& run) {
  switch (event.kind()) {
    case v1::EVENT_KIND_STALLED:
      return "stopped making progress";
    case v1::EVENT_KIND_IDLE_NODES:
      return IsOnAllNodes(event, run) ? "went idle" : "left nodes idle";
    case v1::EVENT_KIND_IDLE_GPUS:
      return "left GPUs idle";
    case v1::EVENT_KIND_MEMORY_LIMIT:
      return "may soon run out of memory";
    case v1::EVENT_KIND_OOM_KILL:
      return "ran out of memory";
    case v1::EVENT_KIND_HARDWARE_FAULT:
      return "met a faulty GPU";
    case v1::EVENT_KIND_LEFT_BEHIND:
      return "left processes running";
    default:
      return "had a problem";
  }
}

std::string EventText(const v1::Event& event, const v1::Run& run) {
  const std::string lead =
      WhenItWas(event, run) + (IsOngoing(event, run) ? ", the job has " : ", the job ");
  const std::string at = "At " + TimeInRun(event.start_time(), run);
  const std::string processes = FormatCount(event.count(), "process", "processes");
  switch (event.kind()) {
    case v1::EVENT_KIND_STALLED:
      return lead + StallClause(event, run) + ".";
    case v1::EVENT_KIND_IDLE_NODES:
      return lead + IdleNodesClause(event, run) + ".";
    case v1::EVENT_KIND_IDLE_GPUS:
      return lead + IdleGpusClause(event, run) + ".";
    case v1::EVENT_KIND_MEMORY_LIMIT:
      return MemoryLimitText(event, run);
    case v1::EVENT_KIND_OOM_KILL:
      return absl::StrCat(at, ", the system killed a process", InBrackets(event.detail()),
                          " for lack of memory", WhereItWas(event, run), ".",
                          event.count() > 1 ? " It killed " + processes + " in all." : "");
    case v1::EVENT_KIND_HARDWARE_FAULT:
      return absl::StrCat(at, ", the node found a fault. ", event.detail(), ".");
    case v1::EVENT_KIND_LEFT_BEHIND:
      return absl::StrCat(at, ", the job ended, but left ", processes, InBrackets(event.detail()),
                          " running on ", NodesOfEvent(event), ".");
    default:
      return at + ", a node noticed something that this version of jobtop does not know.";
  }
}

std::string EventAdvice(const v1::Event& event, const v1::Run& run,
                        const SchedulerTraits& scheduler) {
  switch (event.kind()) {
    case v1::EVENT_KIND_STALLED:
      return absl::StrCat(
          "Run 'jobtop stack ", run.facts().display_id(),
          "' to see where in its code the job waits, and look at its output. If it "
          "has hung, cancel it, or it will hold its resources until its time is up.");
    case v1::EVENT_KIND_IDLE_NODES:
      return IdleNodesAdvice(event, run, scheduler.mpi_launcher);
    case v1::EVENT_KIND_IDLE_GPUS:
      return "Check that the program was built for GPUs, that it is told to use them all, and that "
             "it has not failed. If it does not need them, cancel the job and ask for fewer, since "
             "others may be waiting for them.";
    case v1::EVENT_KIND_MEMORY_LIMIT:
      return "The system kills a job that needs more than its limit. Have the job save its results "
             "if you can, and ask for more memory next time.";
    case v1::EVENT_KIND_OOM_KILL:
      return "The job's results are probably incomplete. Check its output, and run it again with "
             "more memory.";
    case v1::EVENT_KIND_HARDWARE_FAULT:
      return "That is a fault of the hardware, and not of your program, so tell the cluster's "
             "administrators. Check any results that the job computed after that time.";
    case v1::EVENT_KIND_LEFT_BEHIND:
      return "Such processes slow down other people's jobs. End them, or ask the cluster's "
             "administrators to. To prevent this, have the script stop or wait for all that it "
             "starts in the background.";
    default:
      return "";
  }
}

}  // namespace jobtop

#include "views/ending_text.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "model/ending.h"
#include "model/job_states.h"
#include "model/progress.h"
#include "model/report/figure_text.h"
#include "model/report/labels.h"

namespace jobtop {
namespace {

// A shell exits with this plus the number of the signal that killed its last command.
constexpr uint32_t kShellSignalBase = 128;

struct Failure {
  uint32_t number;  // A signal's number, or an exit status.
  const char* name;
  const char* meaning;
};

constexpr auto kSignalFailures = std::to_array<Failure>({
    {SIGSEGV, "segmentation fault",
     "A program tried to use memory that was not its own. The usual causes are a bug, damaged "
     "input, or too small a stack (ulimit -s)."},
    {SIGBUS, "bus error",
     "A program used a mapped file that could not be read or written. Check for a full disk, "
     "quota or /dev/shm, and for files that changed while the job ran."},
    {SIGILL, "illegal instruction",
     "A program was probably built for a newer processor than this node has. Build it on such a "
     "node, or without -march=native."},
    {SIGFPE, "arithmetic error",
     "A program made an impossible calculation, such as a division by zero."},
    {SIGABRT, "aborted",
     "A program found an error and stopped itself. Its last messages should say why."},
    {SIGTRAP, "trap", "A program reached a breakpoint or a failed check."},
    {SIGSYS, "forbidden system call",
     "A program asked the kernel for something that this node or its container does not allow."},
    {SIGPIPE, "broken pipe",
     "A program wrote to a pipe or a connection whose reader had already ended."},
    {SIGXCPU, "CPU time limit exceeded",
     "A process used more CPU time than its limit (ulimit -t) allows."},
    {SIGXFSZ, "file size limit exceeded",
     "A program tried to make a file larger than its limit (ulimit -f) allows."},
    {SIGKILL, "forced kill",
     "A person, another program or the node killed it outright (SIGKILL). A node does that when "
     "memory runs out."},
    {SIGTERM, "told to stop", "A person or another program told it to stop (SIGTERM)."},
    {SIGINT, "interrupted", "It was interrupted, as by Ctrl-C (SIGINT)."},
    {SIGQUIT, "told to quit", "A person or another program told it to quit (SIGQUIT)."},
    {SIGHUP, "disconnected", "Its terminal or its connection was closed (SIGHUP)."},
    {SIGALRM, "timer ran out", "A timer that the program had set ran out (SIGALRM)."},
    {SIGUSR1, "unhandled warning signal",
     "It did not handle SIGUSR1, which schedulers can send as a warning before a limit."},
    {SIGUSR2, "unhandled warning signal",
     "It did not handle SIGUSR2, which schedulers can send as a warning before a limit."},
});

constexpr auto kStatusFailures = std::to_array<Failure>({
    {124, "a command timed out",
     "The timeout command gives this status when the program that it runs takes too long."},
    {126, "command could not be run",
     "Check that the file is a program, and that you may execute it (chmod +x)."},
    {127, "command not found",
     "Check its spelling, and load its module or environment in the job's script. A missing shared "
     "library gives the same status."},
});

// Returns null unless the job failed with a signal or a status whose meaning is known.
const Failure* KnownFailure(const v1::Facts& facts) {
  if (facts.state() != v1::JOB_STATE_FAILED) return nullptr;
  const auto find = [](const auto& failures, uint32_t number) -> const Failure* {
    const auto* const found = std::ranges::find(failures, number, &Failure::number);
    return found == failures.end() ? nullptr : found;
  };
  if (facts.has_exit_signal()) return find(kSignalFailures, facts.exit_signal());
  if (facts.exit_code() > kShellSignalBase)
    return find(kSignalFailures, facts.exit_code() - kShellSignalBase);
  return find(kStatusFailures, facts.exit_code());
}

// Chooses one of three sentences about one kind of activity. If the activity stopped early, the
// time at which it did is added to `stopped`.
std::string DescribePattern(const v1::Run& run, const ActivityPattern& pattern, const char* never,
                            const char* stopped, const char* went_on) {
  if (!pattern.last_time) return never;
  // A job's cgroup can outlast the time that its scheduler counts.
  const double seconds =
      std::min(run.timeline().end_time() - *pattern.last_time, run.wall_seconds());
  if (seconds < 5 + run.provenance().interval_seconds()) return went_on;
  return absl::StrCat(stopped, FormatLocalTime(*pattern.last_time), ", ", RoughDuration(seconds),
                      " before its end.");
}

}  // namespace

std::string Outcome(const v1::Run& run) {
  return RanOutOfMemory(run) ? StateWords(v1::JOB_STATE_OUT_OF_MEMORY) : Outcome(run.facts());
}

std::string Outcome(const v1::Facts& facts) {
  if (facts.state() == v1::JOB_STATE_NODE_FAIL) return "lost when a node failed";
  std::string state = StateWords(facts.state());
  if (!HasEnded(facts.state()) && !facts.has_end_time()) return state + ", figures so far";
  // The status of a job that the scheduler stopped tells only how it was stopped.
  if (WasStopped(facts.state())) return state;
  const Failure* failure = KnownFailure(facts);
  const std::string name = failure == nullptr ? "" : absl::StrCat(" (", failure->name, ")");
  if (facts.has_exit_signal()) return absl::StrCat("killed by signal ", facts.exit_signal(), name);
  if (facts.exit_code() == 0) return state;
  return absl::StrCat(state, " with exit status ", facts.exit_code(), name);
}

bool EndedBadly(const v1::Run& run) {
  return FailedOrWasStopped(run.facts().state()) || RanOutOfMemory(run);
}

std::string CauseOfEnding(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  if (RanOutOfMemory(run)) return "";
  if (const Failure* failure = KnownFailure(facts)) return failure->meaning;
  if (facts.state() == v1::JOB_STATE_TIMEOUT)
    return "The scheduler stopped the job at its time limit.";
  if (facts.state() == v1::JOB_STATE_PREEMPTED)
    return "The scheduler stopped the job to make room for one of higher priority.";
  if (facts.state() == v1::JOB_STATE_REQUEUED)
    return "The job was stopped and put back in the queue, to run again from its start.";
  if (facts.state() != v1::JOB_STATE_CANCELLED || facts.cancelled_by().empty()) return "";
  if (facts.cancelled_by() == OwnerName(facts))
    return absl::StrCat("The job was cancelled by its owner, ", facts.cancelled_by(), ".");
  if (facts.cancelled_by() == "root")
    return "The job was cancelled by root: an administrator, or the scheduler itself.";
  return absl::StrCat("The job was cancelled by ", facts.cancelled_by(), ".");
}

std::string LastActivity(const v1::Run& run) {
  if (run.facts().state() != v1::JOB_STATE_TIMEOUT) return "";
  std::vector<std::string> sentences;
  if (const std::optional<ActivityPattern> writes = WritePattern(run))
    sentences.push_back(DescribePattern(run, *writes, "It never wrote anything.",
                                        "It last wrote anything at ",
                                        "It was still writing when it was stopped."));
  if (const std::optional<ActivityPattern> cpu = CpuPattern(run))
    sentences.push_back(DescribePattern(run, *cpu, "It hardly used a CPU at all.",
                                        "It hardly used a CPU after ",
                                        "It was still using a CPU when it was stopped."));
  return absl::StrJoin(sentences, " ");
}

}  // namespace jobtop

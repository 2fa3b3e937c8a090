#include "model/perflog.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/units.h"
#include "common/whole_number.h"

namespace jobtop {
namespace {

struct Threshold {
  absl::string_view category;  // A category, or a prefix of one. The first row that matches counts.
  double seconds;              // The operation is slow if one call takes longer.
  bool weighs_total;           // The operation is also slow if it takes 15% of the period.
  const char* cause;
  const char* cause_if_busy = nullptr;  // Replaces `cause` if most of the time was CPU time.
};

constexpr const char* kManyProcesses = "There are many processes to read; raise daemon.interval.";
constexpr const char* kSharedStorage = "The shared file system, or the network to it, is slow.";
constexpr const char* kManyJobs =
    "mbatchd holds very many jobs or hosts, or its host is overloaded.";

constexpr auto kThresholds = std::to_array<Threshold>({
    {"tick", 0.05, true, "It waited for a slow collector, or for a CPU.", kManyProcesses},
    {"collect_jobs", 0.05, true, "/proc or the cgroup tree is slow to list.", kManyProcesses},
    {"collect_cgroups", 0.05, true, "The kernel is slow to read cgroups, as under memory pressure.",
     "There are very many jobs or cgroups; raise daemon.interval."},
    {"collect_processes", 0.05, true,
     "A process is stuck in the kernel, or the node has no CPU to spare.", kManyProcesses},
    {"collect_texts", 0.05, true, "A process's memory is locked, as by a file server that hangs.",
     "Somebody is viewing very many processes."},
    {"collect_profile", 0.05, true, "There are very many CPUs to sample; see daemon.profile."},
    {"collect_exits", 0.05, true, "A job starts processes very fast."},
    {"collect_gpu", 0.05, true,
     "The GPU driver is slow or hangs; try nvidia-smi, and its persistence mode."},
    {"collect_lustre_server", 2, true,
     "job_stats is very long; lower Lustre's job_cleanup_interval."},
    {"collect_lustre", 0.05, true, "Lustre's client is slow to give its counters."},
    {"collect_nfs", 0.05, true, "There are very many mounts, or one hangs."},
    {"collect_energy", 0.05, true, "RAPL's counters are slow to read."},
    {"collect_", 0.05, true, "The network adapter's driver is slow to give its counters."},
    {"store_index", 2, true, "The archive's disk is slow.", "Very many jobs end."},
    {"store", 0.25, true, "The state folder's disk is slow or busy; it should be a local one.",
     "Very many jobs start or end."},
    {"scheduler", 2, false, "The scheduler's server, or the network to it, is slow."},
    {"archive_push", 2, false, "The archive, or the network to it, is slow or down."},
    {"metrics", 0.5, true, "User names are slow to look up.",
     "There are many jobs, or scrapes are very frequent."},
    {"rpc_gather", 2, true, "Another node, or the scheduler, is slow to answer."},
    {"rpc", 0.5, true, "It waited for a sample, the disk, munged or the list of groups.",
     "Callers ask very often, or for very much."},
    {"job_submission_log_jobfile", 0.05, true, kSharedStorage},
    {"job_submission", 0.05, true,
     "Jobs come very fast, or their files are slow to write to shared storage."},
    {"job_status_update", 0.05, true,
     "lsb.events is slow to write, or very many jobs change state."},
    {"job_rusage_update", 0.05, true, "Very many jobs report their use."},
    {"job_dependency_eval", 2, false, "There are very many dependencies between jobs."},
    {"job_dispatch_read_jobfile", 0.05, false, kSharedStorage},
    {"job_dispatch", 2, false, "The network to the execution hosts is slow."},
    {"sched_publish_decision", 2, false, "Dispatching is slow; see job_dispatch."},
    {"sched_", 2, false, kManyJobs},
    {"mbd_clean_job", 2, false, kSharedStorage},
    {"mbd_event_switch", 2, false, "lsb.events is large, or its file system is slow."},
    {"mbd_update_load", 2, false, "LIM is slow to answer."},
    {"mbd_query_", 0.05, true,
     "mbatchd is so large that it is slow to fork, or queries are very frequent."},
    {"mbd_call_sbd", 2, false, "The network to the execution hosts is slow."},
    {"", 2, false, "No cause is known for this category."},
});

bool IsIdleTime(const v1::OperationTimes& operation) {
  return operation.category() == "idle" || operation.category() == "mbd_channel";
}

// Returns the unit of a line's minimum, maximum and mean, in seconds. Totals are in milliseconds,
// but mbatchd gives the other figures in milliseconds or microseconds without saying which. So the
// unit is the one that agrees with the total.
double UnitOfCalls(double count, double most, std::optional<double> mean, double total) {
  if (most > total + 1 || total == 0) return 1e-6;
  if (!mean || (most + 1) * count / 1000 < total) return 1e-3;
  const double expected = total / count;
  return std::abs(*mean - expected) < std::abs(*mean - 1000 * expected) ? 1e-3 : 1e-6;
}

// `values` holds the minimum, the maximum, the mean (only if there are four values) and the total.
// Fewer than three values mean that the line was cut short.
void ReadCallTimes(double count, std::span<const double> values, v1::CallTimes& times) {
  if (values.size() < 3) return;
  const double total = values.back();
  times.set_total_seconds(total / 1000);
  if (count == 0) return;
  const std::optional<double> mean = values.size() == 4 ? std::optional(values[2]) : std::nullopt;
  const double unit = UnitOfCalls(count, values[1], mean, total);
  times.set_min_seconds(values[0] * unit);
  times.set_max_seconds(values[1] * unit);
  if (mean && unit < 1e-3)
    times.set_mean_seconds(*mean * unit);
  else if (total > 0)
    times.set_mean_seconds(std::max(total / 1000 / count, values[0] * unit));
}

void ReadOperation(std::span<const double> numbers, v1::OperationTimes& operation) {
  const double count = numbers[0];
  operation.set_count(WholeNumber(count));
  const std::span<const double> values = numbers.subspan(1);
  // Some of mbatchd's lines lack the mean run time, and others have been cut short.
  const bool lacks_mean = values.size() == 11 &&
                          (values[2] < values[0] || values[2] > values[1] || values[4] > values[5]);
  size_t from = 0;
  for (v1::CallTimes* times :
       {operation.mutable_run(), operation.mutable_user(), operation.mutable_system()}) {
    const size_t size = from == 0 && lacks_mean ? 3 : 4;
    if (from + size > values.size()) return;
    ReadCallTimes(count, values.subspan(from, size), *times);
    from += size;
  }
}

}  // namespace

std::optional<std::string> LikelyCause(const v1::OperationTimes& operation,
                                       double elapsed_seconds) {
  if (IsIdleTime(operation)) return std::nullopt;
  const Threshold& threshold =
      *std::ranges::find_if(kThresholds, [&operation](const Threshold& each) {
        return absl::StartsWith(operation.category(), each.category);
      });
  const double total = operation.run().total_seconds();
  if (operation.run().max_seconds() <= threshold.seconds &&
      !(threshold.weighs_total && elapsed_seconds >= 1 && total > 0.15 * elapsed_seconds))
    return std::nullopt;
  const bool was_busy =
      operation.user().total_seconds() + operation.system().total_seconds() > total / 2;
  return was_busy && threshold.cause_if_busy != nullptr ? threshold.cause_if_busy : threshold.cause;
}

std::string PerfLogLines(const v1::PerfPeriod& period, absl::string_view prefix) {
  std::string text = absl::StrCat(prefix, " sample period: ", std::llround(period.period_seconds()),
                                  " ", std::llround(period.elapsed_seconds()), "\n");
  for (const v1::OperationTimes& operation : period.operations()) {
    if (!IsIdleTime(operation) && !LikelyCause(operation, period.elapsed_seconds())) continue;
    absl::StrAppend(&text, prefix, " ", operation.category(), " ", operation.function(), ": ",
                    operation.count());
    for (const v1::CallTimes* times : {&operation.run(), &operation.user(), &operation.system()}) {
      // Rounding up ensures that a time above a threshold is still above it when it is read back.
      for (const double seconds : {times->min_seconds(), times->max_seconds(),
                                   times->mean_seconds(), times->total_seconds()})
        absl::StrAppend(&text, " ",
                        std::llround(seconds < 1e-3 ? seconds * 1000 : std::ceil(seconds * 1000)));
    }
    text += '\n';
  }
  return text;
}

bool ReadPerfLogLine(absl::string_view line, std::vector<v1::PerfPeriod>& periods) {
  constexpr size_t kMostNumbers = 13;
  const std::vector<absl::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  std::vector<double> numbers;
  size_t end = words.size();
  for (; end > 0 && numbers.size() <= kMostNumbers; --end) {
    const std::optional<uint64_t> number = ParseUnsigned(words[end - 1]);
    if (!number || *number > UINT64_MAX / 2) break;
    numbers.insert(numbers.begin(), static_cast<double>(*number));
  }
  if (numbers.empty() || numbers.size() > kMostNumbers || end < 2 ||
      !absl::EndsWith(words[end - 1], ":"))
    return false;
  const bool is_heading = words[end - 2] == "sample" && words[end - 1] == "period:";
  if (is_heading || periods.empty()) {
    constexpr size_t kWordsOfDate = 4;
    periods.emplace_back().set_label(
        absl::StrJoin(std::span(words).first(std::min(kWordsOfDate, end - 2)), " "));
  }
  v1::PerfPeriod& period = periods.back();
  if (is_heading) {
    period.set_period_seconds(numbers.front());
    period.set_elapsed_seconds(numbers.back());
    return true;
  }
  v1::OperationTimes& operation = *period.add_operations();
  operation.set_category(std::string(words[end - 2]));
  operation.set_function(std::string(words[end - 1].substr(0, words[end - 1].size() - 1)));
  ReadOperation(numbers, operation);
  return true;
}

}  // namespace jobtop

#include "model/comparison.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/host_list.h"
#include "common/units.h"
#include "model/efficiency.h"
#include "model/gpu_use.h"
#include "model/job_states.h"

namespace jobtop {
namespace {

using RunFigure = std::function<std::optional<double>(const v1::Run&)>;
using FigureFormat = std::function<std::string(double)>;

// A figure differs if it is larger in one run by this factor, and by more than its own margin.
constexpr double kLeastRatio = 1.2;
constexpr double kShareMargin = 0.05;

std::optional<double> FigureIf(bool is_known, double value) {
  return is_known ? std::optional(value) : std::nullopt;
}

std::string ShareText(double share) { return absl::StrFormat("%.0f%%", 100 * share); }
std::string CountText(double count) { return absl::StrFormat("%.0f", count); }
std::string MeanText(double count) { return absl::StrFormat("%.1f", count); }

// Returns the figure of v1::Usage with this field number.
std::optional<double> UsedFigure(const v1::Run& run, int number) {
  const google::protobuf::FieldDescriptor* field =
      v1::Usage::descriptor()->FindFieldByNumber(number);
  const google::protobuf::Reflection& access = *v1::Usage::GetReflection();
  // Totals that lack a node or a part of the run would show a difference where there is none.
  if (!access.HasField(run.usage(), field) || (!run.from_accounting() && !IsComplete(run)))
    return std::nullopt;
  return field->type() == google::protobuf::FieldDescriptor::TYPE_DOUBLE
             ? access.GetDouble(run.usage(), field)
             : static_cast<double>(access.GetUInt64(run.usage(), field));
}

RunFigure Used(int number) {
  return [number](const v1::Run& run) { return UsedFigure(run, number); };
}

RunFigure Divided(int number, const std::function<double(const v1::Run&)>& divisor) {
  return [number, divisor](const v1::Run& run) {
    const std::optional<double> value = UsedFigure(run, number);
    return FigureIf(value && divisor(run) > 0, value.value_or(0) / std::max(divisor(run), 1e-9));
  };
}

// A figure of each node, for each second of the run.
RunFigure MeanOverNodes(int number) {
  return Divided(number, [](const v1::Run& run) {
    return run.wall_seconds() * std::max(run.nodes_size(), 1);
  });
}

RunFigure ShareOfProfile(int number) {
  return Divided(number, [](const v1::Run& run) { return run.usage().profiled_cpu_seconds(); });
}

std::string SortedHosts(const v1::Run& run) {
  constexpr size_t kLongestList = 60;
  std::vector<std::string> names;
  for (const v1::RunNode& node : run.nodes()) names.push_back(node.name());
  std::ranges::sort(names, {}, [](const std::string& name) {
    return std::pair(name.size(), absl::string_view(name));
  });
  const std::string list = CompressHostList(names);
  return list.size() <= kLongestList ? list : absl::StrCat(list.substr(0, kLongestList), "...");
}

class Comparer {
 public:
  Comparer(const v1::Run& first, const v1::Run& second) : first_(first), second_(second) {}

  std::vector<ComparedTopic> Topics() && {
    CompareRequests();
    CompareNodes();
    Begin("neighbours", "neighbours");
    Figure("The mean number of CPUs that other jobs kept busy on a node",
           MeanOverNodes(v1::Usage::kNeighbourCpuSecondsFieldNumber), MeanText, 0.3);
    CompareWork();
    CompareInputAndOutput();
    CompareWaiting();
    CompareMemory();
    return std::move(topics_);
  }

 private:
  void Begin(const char* id, const char* title) { topics_.push_back({.id = id, .title = title}); }

  void Note(const char* subject, const std::string& a, const std::string& b, bool differs) {
    ComparedTopic& topic = topics_.back();
    topic.outcome = std::max(topic.outcome, differs ? ComparedTopic::Outcome::kDifferent
                                                    : ComparedTopic::Outcome::kAlike);
    if (!differs) return;
    absl::StrAppend(&topic.text, topic.text.empty() ? "" : " ", subject, " was ", a, " for job ",
                    first_.facts().display_id(), ", and ", b, " for job ",
                    second_.facts().display_id(), ".");
  }

  void Text(const char* subject, const std::string& a, const std::string& b) {
    if (!a.empty() && !b.empty()) Note(subject, a, b, a != b);
  }

  // With a margin of 0, any difference counts.
  void Figure(const char* subject, const RunFigure& figure, const FigureFormat& format,
              double margin) {
    const std::optional<double> a = figure(first_);
    const std::optional<double> b = figure(second_);
    if (!a || !b) return;
    const auto [low, high] = std::minmax(*a, *b);
    Note(subject, format(*a), format(*b),
         high - low > margin && (margin == 0 || high > kLeastRatio * low));
  }

  void CompareRequests() {
    Begin("request", "request");
    const auto cpus = [](const v1::Run& run) {
      return FigureIf(run.facts().allocation().has_cpus(), run.facts().allocation().cpus());
    };
    Figure("The number of CPUs", cpus, CountText, 0);
    if (HeldGpus(first_) + HeldGpus(second_) > 0)
      Figure(
          "The number of GPUs", [](const v1::Run& run) { return HeldGpus(run); }, CountText, 0);
    Text("The type of GPU", first_.facts().gpu_type(), second_.facts().gpu_type());
    Text("The queue", first_.facts().queue(), second_.facts().queue());
  }

  void CompareNodes() {
    Begin("nodes", "nodes");
    Text("The list of nodes", SortedHosts(first_), SortedHosts(second_));
    const auto count = [](const v1::Run& run) {
      const double nodes = std::max<double>(run.nodes_size(), run.facts().node_count());
      return FigureIf(nodes > 0, nodes);
    };
    // Equal numbers do not show that the nodes were the same.
    if (count(first_) != count(second_)) Figure("The number of nodes", count, CountText, 0);
    const auto size = [](const v1::Run& run) {
      if (run.nodes().empty() || !run.nodes(0).size().has_cpus()) return std::string();
      return FormatCount(run.nodes(0).size().cpus(), "CPU");
    };
    Text("The size of the first node", size(first_), size(second_));
  }

  void CompareWork() {
    Begin("work", "work");
    const double longest = std::max(first_.usage().cpu_seconds(), second_.usage().cpu_seconds());
    Figure("The CPU time", Used(v1::Usage::kCpuSecondsFieldNumber), FormatDuration,
           std::max(0.1 * longest, 0.5));
    const auto busiest = [](const v1::Run& run) {
      return run.commands().empty() ||
                     run.commands(0).cpu_seconds() < 0.5 * run.usage().cpu_seconds() + 0.1
                 ? std::string()
                 : run.commands(0).name();
    };
    Text("The main command", busiest(first_), busiest(second_));
    Figure(
        "The use of the GPUs", [](const v1::Run& run) { return GpuEfficiency(run); }, ShareText,
        kShareMargin);
  }

  void CompareInputAndOutput() {
    constexpr double kMargin = 32 * kMiB;
    Begin("io", "I/O");
    Figure("The data read", Used(v1::Usage::kReadBytesFieldNumber), FormatSize, kMargin);
    Figure("The data written", Used(v1::Usage::kWriteBytesFieldNumber), FormatSize, kMargin);
    Figure("The data that had to come from a disk, and not from the page cache,",
           Used(v1::Usage::kStorageReadBytesFieldNumber), FormatSize, kMargin);
    Figure("The share of the run spent waiting for a disk",
           MeanOverNodes(v1::Usage::kIoWaitSecondsFieldNumber), ShareText, kShareMargin);
    // The kernel does not count a wait for a network file system as one for I/O.
    const auto blocked = [](const v1::Run& run) {
      double looks = 0;
      double processes = 0;
      for (const v1::RunNode& node : run.nodes()) {
        looks += static_cast<double>(node.survey().looks());
        processes += static_cast<double>(node.survey().blocked());
      }
      return FigureIf(looks >= 10, processes / std::max(looks, 1.0));
    };
    Figure("The mean number of processes on a node that waited for a file system", blocked,
           MeanText, 0.3);
  }

  void CompareWaiting() {
    Begin("waiting", "waiting");
    Figure("The share of the CPU time spent in MPI",
           ShareOfProfile(v1::Usage::kMpiSecondsFieldNumber), ShareText, 2 * kShareMargin);
    Figure("The share of the CPU time spent waiting in OpenMP",
           ShareOfProfile(v1::Usage::kOpenmpWaitSecondsFieldNumber), ShareText, 2 * kShareMargin);
    Figure("The share of the CPU time spent waiting for a GPU",
           ShareOfProfile(v1::Usage::kGpuWaitSecondsFieldNumber), ShareText, 2 * kShareMargin);
    Figure("The mean number of threads on a node that waited for a free CPU",
           MeanOverNodes(v1::Usage::kRunQueueSecondsFieldNumber), MeanText, 0.2);
    Figure("The share of the run in which a CPU quota held the job back",
           MeanOverNodes(v1::Usage::kCpuThrottledSecondsFieldNumber), ShareText, kShareMargin);
    Figure(
        "The share of the allocated CPU time that went unused",
        [](const v1::Run& run) {
          const std::optional<double> used = CpuEfficiency(run);
          return FigureIf(used.has_value(), std::max(1 - used.value_or(0), 0.0));
        },
        ShareText, 2 * kShareMargin);
    Begin("queue", "time in the queue");
    Figure(
        "The time in the queue",
        [](const v1::Run& run) {
          const v1::Facts& facts = run.facts();
          const double since =
              facts.has_eligible_time() ? facts.eligible_time() : facts.submit_time();
          return FigureIf(since > 0 && facts.has_start_time(),
                          std::max(facts.start_time() - since, 0.0));
        },
        FormatDuration,
        std::max(300.0, 0.1 * std::max(first_.wall_seconds(), second_.wall_seconds())));
  }

  void CompareMemory() {
    constexpr double kMargin = 32 * kMiB;
    Begin("memory", "memory");
    Figure("The memory peak", Used(v1::Usage::kMemoryPeakBytesFieldNumber), FormatSize, kMargin);
    const auto limit = [](const v1::Run& run) {
      const v1::Resources& held = run.facts().allocation();
      return FigureIf(held.has_memory_bytes(), static_cast<double>(held.memory_bytes()));
    };
    if (limit(first_) != limit(second_)) Figure("The memory limit", limit, FormatSize, 0);
    Figure("The most memory in swap", Used(v1::Usage::kSwapPeakBytesFieldNumber), FormatSize,
           kMargin);
    Figure("The share of the run spent waiting for memory",
           MeanOverNodes(v1::Usage::kMemoryWaitSecondsFieldNumber), ShareText, kShareMargin);
  }

  const v1::Run& first_;
  const v1::Run& second_;
  std::vector<ComparedTopic> topics_;
};

std::string CompareRunTimes(const v1::Run& first, const v1::Run& second) {
  constexpr double kLeastTimeRatio = 1.05;
  if (!(first.wall_seconds() > 0 && second.wall_seconds() > 0))
    return "The two run times cannot be compared.";
  const bool is_second_slower = second.wall_seconds() > first.wall_seconds();
  const v1::Run& slow = is_second_slower ? second : first;
  const v1::Run& fast = is_second_slower ? first : second;
  const double ratio = slow.wall_seconds() / fast.wall_seconds();
  std::string text = "The two jobs ran for about as long.";
  if (ratio >= kLeastTimeRatio) {
    text = absl::StrFormat("Job %s ran %.*f times as long as job %s: %s against %s.",
                           slow.facts().display_id(), ratio < 2 ? 2 : 1, ratio,
                           fast.facts().display_id(), FormatDuration(slow.wall_seconds()),
                           FormatDuration(fast.wall_seconds()));
  }
  for (const v1::Run* run : {&first, &second}) {
    const v1::JobState state = run->facts().state();
    if (HasEnded(state) && !FailedOrWasStopped(state)) continue;
    absl::StrAppend(&text, " Job ", run->facts().display_id(),
                    HasEnded(state) ? " did not complete" : " is still running",
                    ", so its figures cover only a part of its work.");
  }
  return text;
}

}  // namespace

Comparison CompareRuns(const v1::Run& first, const v1::Run& second) {
  return {.headline = CompareRunTimes(first, second), .topics = Comparer(first, second).Topics()};
}

}  // namespace jobtop

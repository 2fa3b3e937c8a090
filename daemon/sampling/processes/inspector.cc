#include "daemon/sampling/processes/inspector.h"

#include <algorithm>

#include "schedulers/ranks.h"

namespace jobtop {

struct RankRead final : GuardedReads::Read {
  RankRead(std::shared_ptr<const ProcFs> from, const JobLayout& job_layout, Place where, pid_t of)
      : proc(std::move(from)), layout(job_layout), place(std::move(where)), pid(of) {}
  void Perform() override {
    const std::string environment = proc->ReadEnvironment(pid);
    was_empty = environment.empty();
    rank = ChooseRank(environment, layout.RankIn(place, environment));
  }

  std::shared_ptr<const ProcFs> proc;
  const JobLayout& layout;
  Place place;
  pid_t pid;
  bool was_empty = false;
  std::optional<v1::Rank> rank;
};

struct ThreadsRead final : GuardedReads::Read {
  ThreadsRead(std::shared_ptr<const ProcFs> from, pid_t of) : proc(std::move(from)), pid(of) {}
  void Perform() override {
    if (wants_wait_channel) wait_channel = ReadWaitChannel(*proc, pid);
    if (which) threads = ReadThreads(*proc, pid, *which, max_threads);
  }

  std::shared_ptr<const ProcFs> proc;
  pid_t pid;
  bool wants_wait_channel = false;
  std::optional<WhichThreads> which;
  size_t max_threads = 0;
  std::string wait_channel;
  std::vector<ThreadState> threads;
};

namespace {

constexpr size_t kMaxRankReadsOfSample = 512;
constexpr size_t kMaxThreadReadsOfSample = 4096;
constexpr double kSecondsBetweenPasses = 0.4;
constexpr double kPassLifeSeconds = 120;
constexpr double kAllowedCpusLifeSeconds = 10;

// With no earlier pass to go by, a running thread is busy if its process has been.
bool HasBeenBusy(const TrackedProcess& process) {
  return process.cpu_rate.settled() && process.cpu_rate.per_second() > 0.02;
}

// Whether the process's wait channel is worth reading. A process that sleeps briefly between bouts
// of work is not worth a read each time.
bool IsWaiting(const Viewing& viewing, const TrackedProcess& process) {
  const char state = process.stat ? process.stat->state : '?';
  return state == 'D' ||
         (viewing.processes && state == 'S' && process.cpu_rate.per_second() <= 0.0);
}

size_t MostThreadsToRead(const Viewing& viewing, pid_t pid, const ProcStat& stat, size_t left) {
  if (stat.threads == 1) return 1;  // This spares the listing of the threads.
  return viewing.threads_of.contains(pid) ? kMaxThreadReadsOfSample : left;
}

// A fork has its parent's environment, and so its rank. Returns null for any other process.
const Inspection* InspectionOfOriginal(const TrackedProcess& process,
                                       const TrackedProcesses& processes) {
  if (!process.stat || !process.stat->forked) return nullptr;
  const auto parent = processes.find(process.stat->parent);
  if (parent == processes.end()) return nullptr;
  const TrackedProcess& original = parent->second;
  // A parent with another name may have run another program since the fork.
  const bool is_alike = original.shown() && original.stat->name == process.stat->name &&
                        original.place == process.place;
  return is_alike ? &original.inspection : nullptr;
}

}  // namespace

void Inspector::PlanRank(pid_t pid, TrackedProcess& process, const TrackedProcesses& processes,
                         GuardedReads& reads) {
  Inspection& seen = process.inspection;
  if (seen.rank_tries_left > 0 && process.stat && StartsRanks(process.stat->name)) {
    seen.rank.reset();
    seen.rank_tries_left = 0;
  }
  if (seen.rank_tries_left == 0 || ranks_left_ == 0 || (seen.rank_read && seen.rank_read->busy()))
    return;
  const Inspection* original = InspectionOfOriginal(process, processes);
  if (original != nullptr && (original->rank_tries_left == 0 || original->rank_read)) return;
  --ranks_left_;
  seen.rank_read = std::make_shared<RankRead>(proc_, layout_, *process.place, pid);
  reads.Add(seen.rank_read, stuck_texts_);
}

void Inspector::PlanRanks(double uptime, TrackedProcesses& processes, GuardedReads& reads) {
  constexpr double kLeastAgeSeconds = 1;
  constexpr double kLeastCpuSeconds = 0.05;
  ranks_left_ = kMaxRankReadsOfSample;
  for (auto& [pid, process] : processes) {
    if (process.inspection.rank_tries_left > 0 && process.shown() && !process.is_zombie() &&
        (process.own.cpu_seconds >= kLeastCpuSeconds ||
         process.StartUptime() <= uptime - kLeastAgeSeconds))
      PlanRank(pid, process, processes, reads);
  }
}

// Returns which of the process's threads to read, if any. Threads that need no reading to be known
// as idle are forgotten here.
std::optional<WhichThreads> Inspector::ThreadsToRead(const Viewing& viewing, pid_t pid,
                                                     TrackedProcess& process) const {
  Inspection& seen = process.inspection;
  if (viewing.all_threads || viewing.threads_of.contains(pid)) {
    return is_new_pass_ || !seen.has_all_threads ? std::optional(WhichThreads::kAll) : std::nullopt;
  }
  if (!is_new_pass_) return std::nullopt;
  seen.has_all_threads = false;
  const bool is_running = process.stat->state == 'R';
  const bool has_run = process.ran_uptime > previous_pass_uptime_;
  if (!viewing.census || !(is_running || (process.stat->threads > 1 && has_run))) {
    seen.threads.clear();
    return std::nullopt;
  }
  // The process's own state is that of its only thread.
  if (process.stat->threads == 1 && seen.threads.size() == 1 &&
      seen.threads[0].state.state == 'R' &&
      seen.threads_uptime > uptime_ - kAllowedCpusLifeSeconds) {
    seen.threads[0].busy = true;
    return std::nullopt;
  }
  return WhichThreads::kRunning;
}

void Inspector::PlanReads(const Viewing& viewing, double uptime, TrackedProcesses& processes,
                          GuardedReads& reads) {
  uptime_ = uptime;
  ranks_left_ = viewing.processes ? kMaxRankReadsOfSample : 0;
  const bool wants_threads = viewing.census || viewing.all_threads || !viewing.threads_of.empty();
  is_new_pass_ = wants_threads && pass_uptime_ <= uptime - kSecondsBetweenPasses;
  if (is_new_pass_) {
    previous_pass_uptime_ = pass_uptime_ > uptime - kPassLifeSeconds ? pass_uptime_ : std::nullopt;
    pass_uptime_ = uptime;
  }
  size_t threads_left = kMaxThreadReadsOfSample;
  for (auto& [pid, process] : processes) {
    if (!process.shown() || process.is_zombie()) continue;
    PlanRank(pid, process, processes, reads);
    Inspection& seen = process.inspection;
    if (seen.threads_read && seen.threads_read->busy()) continue;
    const bool waits = IsWaiting(viewing, process);
    std::optional<WhichThreads> which = ThreadsToRead(viewing, pid, process);
    if (which && threads_left == 0 && !viewing.threads_of.contains(pid)) {
      which.reset();
      seen.threads.clear();
    }
    if (!which && (!waits || seen.wait_channel)) continue;
    seen.threads_read = std::make_shared<ThreadsRead>(proc_, pid);
    seen.threads_read->wants_wait_channel = waits;
    seen.threads_read->which = which;
    seen.threads_read->max_threads = MostThreadsToRead(viewing, pid, *process.stat, threads_left);
    if (which) threads_left -= std::min<size_t>(threads_left, process.stat->threads);
    reads.Add(seen.threads_read, stuck_threads_);
  }
}

void Inspector::ApplyThreads(const ThreadsRead& read, TrackedProcess& process) const {
  Inspection& seen = process.inspection;
  const double seconds = uptime_ - seen.threads_uptime.value_or(0);
  const bool gives_rates = seconds >= kSecondsBetweenPasses && seconds < kPassLifeSeconds;
  const std::vector<SeenThread> before = std::exchange(seen.threads, {});
  for (const ThreadState& state : read.threads) {
    const auto earlier = std::ranges::lower_bound(
        before, state.id, {}, [](const SeenThread& each) { return each.state.id; });
    const bool is_known = earlier != before.end() && earlier->state.id == state.id;
    const bool was_running =
        previous_pass_uptime_ ? is_known && earlier->state.state == 'R' : HasBeenBusy(process);
    SeenThread& thread = seen.threads.emplace_back(
        SeenThread{.state = state, .busy = state.state == 'R' && was_running});
    if (is_known && gives_rates) {
      // CPU times come in clock ticks, which over a short interval can add up to more than the
      // interval.
      thread.cpu_percent =
          100 * std::clamp((state.cpu_seconds - earlier->state.cpu_seconds) / seconds, 0.0, 1.0);
    }
  }
  seen.has_all_threads = read.which == WhichThreads::kAll;
  seen.threads_uptime = uptime_;
}

void Inspector::ApplyReads(TrackedProcesses& processes) const {
  for (auto& [pid, process] : processes) {
    Inspection& seen = process.inspection;
    if (seen.rank_read && seen.rank_read->TakeResult()) {
      const std::shared_ptr<RankRead> read = std::move(seen.rank_read);
      seen.rank_tries_left = read->was_empty ? seen.rank_tries_left - 1 : 0;
      if (!read->was_empty) seen.rank = read->rank;
    }
    const Inspection* original =
        seen.rank_tries_left > 0 ? InspectionOfOriginal(process, processes) : nullptr;
    if (original != nullptr && original->rank_tries_left == 0) {
      seen.rank = original->rank;
      seen.rank_tries_left = 0;
    }
    if (seen.threads_read && seen.threads_read->TakeResult()) {
      const std::shared_ptr<ThreadsRead> read = std::move(seen.threads_read);
      if (read->wants_wait_channel) seen.wait_channel = read->wait_channel;
      if (read->which) ApplyThreads(*read, process);
    }
  }
}

bool AwaitsRanks(const TrackedProcesses& processes) {
  return std::ranges::any_of(processes, [](const auto& entry) {
    const TrackedProcess& process = entry.second;
    return process.shown() && !process.is_zombie() && process.inspection.rank_tries_left > 0;
  });
}

void DescribeInspection(const Inspection& inspection, v1::Process& row) {
  if (inspection.rank) *row.mutable_rank() = *inspection.rank;
  if (inspection.wait_channel) row.set_wait_channel(*inspection.wait_channel);
  if (!inspection.has_all_threads) return;
  for (const SeenThread& seen : inspection.threads) {
    v1::Thread& thread = *row.add_thread_list();
    thread.set_id(seen.state.id);
    thread.set_name(seen.state.name);
    thread.set_state(std::string(1, seen.state.state));
    thread.set_cpu_seconds(seen.state.cpu_seconds);
    thread.set_allowed_cpus(seen.state.allowed_cpus);
    thread.set_wait_channel(seen.state.wait_channel);
    if (seen.cpu_percent) thread.set_cpu_percent(*seen.cpu_percent);
    if (seen.state.last_cpu) thread.set_last_cpu(*seen.state.last_cpu);
  }
}

}  // namespace jobtop

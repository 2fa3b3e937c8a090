#include "daemon/sampling/processes/exit_router.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "common/instruments.h"

namespace jobtop {
namespace {

// Events that belong to no job are kept this long, in case their process is yet to be seen in one.
constexpr double kUnroutedSeconds = 5;
constexpr size_t kMaxUnroutedEvents = 8192;
constexpr size_t kMaxNewOutsiders = 1024;

// How late a job can be noticed, and how far apart two reports of one birth can be.
constexpr double kLatenessSeconds = 1;
constexpr double kClockSlackSeconds = 0.25;

// Whether a process that started at `start_uptime` has taken over the pid of the one in `sum`.
bool IsSuccessor(const ProcessExit& sum, std::optional<double> start_uptime) {
  return start_uptime && sum.birth_uptime && *start_uptime > *sum.birth_uptime + kLatenessSeconds;
}

}  // namespace

void ExitRouter::Drain() {
  const Timed timed({"collect_exits", "Drain"});
  TaskEvents events = source_->Take();
  const double earliest =
      std::max(std::exchange(drain_uptime_, events.uptime), events.uptime - kLatenessSeconds);
  const bool is_storm = storms_.ShowsStorm(events.exits, events.uptime);
  displaced_before_ = std::exchange(displaced_, {});
  records_of_job_.clear();
  if (is_paused()) events.births.clear();
  for (const TaskBirth& birth : events.births) {
    Displace(birth);
    if (Route(birth)) continue;
    unrouted_births_.push_back(birth);
    if (new_outsiders_ && birth.thread == birth.process) new_outsiders_->push_back(birth.process);
  }
  for (TaskExit& exit : events.exits) {
    if (!Route(exit, events.uptime))
      unrouted_exits_.push_back({std::move(exit), events.uptime, earliest});
  }
  if (events.some_lost) whole_since_ = events.uptime;
  RouteWithoutBirths();
  if (is_storm) Pause(events.exits.size());
  if (events.some_lost) CountIncident(Incident::kDroppedExits);
  if (events.some_lost && !is_paused()) Recover(events.uptime);
  if (new_outsiders_ && new_outsiders_->size() > kMaxNewOutsiders) new_outsiders_.reset();
  Prune(events.uptime);
}

// Pauses the records of the job that sent most of the last batch. If no job with a cpuset stands
// out, or if its pause has not helped, that takes all CPUs.
void ExitRouter::Pause(size_t records) {
  constexpr double kQuietSeconds = 600;
  const auto busiest =
      std::ranges::max_element(records_of_job_, {}, [](const auto& each) { return each.second; });
  const bool stands_out = busiest != records_of_job_.end() && busiest->second > records / 3 &&
                          busiest->first->cpus != paused_cpus_;
  paused_cpus_ = stands_out ? busiest->first->cpus : std::vector<uint32_t>();
  source_->Pause(paused_cpus_);
  if (is_paused()) return;
  storms_.StartPause(proc_->ReadForkCount(), drain_uptime_);
  CountIncident(Incident::kDroppedExits);
  // No job will say when the other tasks are gone, and their ids are soon reused.
  absl::erase_if(tasks_, [](const auto& entry) {
    return !entry.second.process->was_listed || entry.second.process->sum.pid != entry.first;
  });
  for (auto& [pid, task] : tasks_) task.process->has_exact_threads = false;
  unrouted_births_.clear();
  displaced_.clear();
  displaced_before_.clear();
  has_logged_pause_ = drain_uptime_ >= quiet_until_;
  if (!has_logged_pause_) return;
  quiet_until_ = drain_uptime_ + kQuietSeconds;
  spdlog::warn(
      "exit records are paused on {}, because processes are starting too fast; brief commands "
      "there go unnamed (further pauses are not logged for ten minutes)",
      paused_cpus_.empty() ? "all CPUs" : "the CPUs of one job");
}

void ExitRouter::ResumeIfCalm(double uptime) {
  if (uptime < due_uptime() || !storms_.IsCalm(proc_->ReadForkCount(), uptime)) return;
  Drain();
  if (!source_->Resume().ok()) return;
  storms_.EndPause();
  paused_cpus_.clear();
  Recover(drain_uptime_);
  if (std::exchange(has_logged_pause_, false)) spdlog::info("exit records are taken again");
}

// Takes stock after events were missed. Otherwise a process would wait for ever for the record of a
// thread that has gone.
void ExitRouter::Recover(double uptime) {
  whole_since_ = uptime;
  new_outsiders_.reset();
  unrouted_births_.clear();
  for (auto& [id, task] : std::exchange(tasks_, {})) {
    Followed& process = *task.process;
    if (process.sum.pid != id || process.inbox.expired()) continue;
    const std::optional<ProcStat> stat = proc_->ReadStatIfThere(id);
    if (stat ? IsSuccessor(process.sum, stat->start_uptime) : !process.was_listed) {
      process.inbox.reset();
      continue;
    }
    // The record of a process that has just gone may still be on its way.
    tasks_[id] = task;
    process.has_exact_threads = false;
    if (stat) ListThreads(task.process);
  }
}

void ExitRouter::ListThreads(const std::shared_ptr<Followed>& process) {
  process->threads = 1;
  process->has_exact_threads = !is_paused();
  for (const pid_t thread : proc_->ListThreads(process->sum.pid)) {
    if (thread == process->sum.pid) continue;
    if (!is_paused()) tasks_[thread] = {.process = process, .found_in_job = true};
    ++process->threads;
  }
}

// Sets aside the task that had the id of a new thread, so that its exit record still finds it.
void ExitRouter::Displace(const TaskBirth& birth) {
  const auto holder = tasks_.find(birth.thread);
  if (holder == tasks_.end()) return;
  const Task& task = holder->second;
  // Follow can come before the birth of a thread, or of a process that /proc showed very early.
  const bool is_same = task.found_in_job && task.process->sum.pid == birth.process &&
                       (birth.thread != birth.process ||
                        birth.uptime < task.birth_uptime.value_or(0) + kLatenessSeconds);
  if (is_same) return;
  displaced_[birth.thread] = std::move(holder->second);
  tasks_.erase(holder);
}

bool ExitRouter::Route(const TaskBirth& birth) {
  const bool is_process = birth.thread == birth.process;
  const auto origin = tasks_.find(is_process ? birth.parent : birth.process);
  if (origin == tasks_.end()) return false;
  std::shared_ptr<Followed> process = origin->second.process;
  const std::shared_ptr<ExitInbox> inbox = process->inbox.lock();
  if (inbox == nullptr || birth.uptime < origin->second.birth_uptime.value_or(0) ||
      birth.uptime < inbox->start_uptime - kLatenessSeconds) {
    return false;
  }
  if (tasks_.contains(birth.thread)) return true;
  if (is_process) {
    inbox->has_births = true;
    process = std::make_shared<Followed>(Followed{
        .inbox = inbox,
        .sum = {.pid = birth.process, .login = process->sum.login, .birth_uptime = birth.uptime}});
  }
  ++process->threads;
  tasks_[birth.thread] = {.process = std::move(process), .birth_uptime = birth.uptime};
  return true;
}

bool ExitRouter::Route(const TaskExit& exit, double uptime) {
  for (Tasks* tasks : {&displaced_before_, &displaced_, &tasks_}) {
    const auto found = tasks->find(exit.thread);
    if (found == tasks->end()) continue;
    const std::optional<double> birth = found->second.birth_uptime;
    const double end = birth ? *birth + exit.lifetime_seconds : uptime;
    // The record is of an earlier holder of the id.
    if (end > uptime + kClockSlackSeconds) continue;

    const std::shared_ptr<Followed> process = found->second.process;
    if (!process->has_exact_threads) return false;
    AddThread(exit, end, *process);
    // The first thread's entry stays, since a thread that runs a new program takes its id.
    if (exit.thread != process->sum.pid) tasks->erase(found);
    if (--process->threads <= 0) Deliver(process);
    return true;
  }
  return false;
}

void ExitRouter::AddThread(const TaskExit& exit, double end_uptime, Followed& process) {
  ProcessExit& sum = process.sum;
  sum.own += {.cpu_seconds = exit.cpu_seconds,
              .faults = exit.faults,
              .io = exit.io,
              .run_queue_seconds = exit.run_queue_seconds};
  sum.high_water_bytes = std::max(sum.high_water_bytes, exit.high_water_bytes);
  sum.virtual_high_water_bytes =
      std::max(sum.virtual_high_water_bytes, exit.virtual_high_water_bytes);
  sum.end_uptime = std::max(sum.end_uptime, end_uptime);
  sum.parent = exit.parent;
  sum.uid = exit.uid;
  if (exit.wait_status != 0) sum.wait_status = exit.wait_status;
  if (exit.thread == sum.pid) sum.name = exit.name;  // Other threads have names of their own.
  if (const auto inbox = process.inbox.lock()) ++records_of_job_[inbox];
}

void ExitRouter::Deliver(const std::shared_ptr<Followed>& process) {
  if (const auto inbox = std::exchange(process->inbox, {}).lock()) {
    inbox->exits.push_back(process->sum);
    inbox->has_awaited_exit = inbox->has_awaited_exit || process->is_awaited;
    if (inbox->on_exit) inbox->on_exit();
  }
  for (Tasks* holder : {&displaced_before_, &displaced_, &tasks_}) {
    const auto first = holder->find(process->sum.pid);
    if (first != holder->end() && first->second.process == process) holder->erase(first);
  }
}

// Routes the records of threads whose births were missed. A parent's record comes after those of
// its children, so the latest record goes first, and no process is delivered before the end.
void ExitRouter::RouteWithoutBirths() {
  if (whole_since() == 0 || drain_uptime_ > whole_since() + kUnroutedSeconds) return;
  std::vector<std::shared_ptr<Followed>> ended;
  std::deque<DatedExit> left;
  for (; !unrouted_exits_.empty(); unrouted_exits_.pop_back()) {
    DatedExit& dated = unrouted_exits_.back();
    const std::shared_ptr<Followed> process = ProcessOf(dated);
    if (process == nullptr) {
      left.push_front(std::move(dated));
      continue;
    }
    AddThread(dated.exit, dated.uptime, *process);
    if (dated.exit.ends_process || dated.exit.process == 0) ended.push_back(process);
  }
  unrouted_exits_ = std::move(left);
  std::for_each(ended.rbegin(), ended.rend(), std::bind_front(&ExitRouter::Deliver, this));
}

// Returns the process of a record that came without a birth, or null if it is in no job so far.
std::shared_ptr<ExitRouter::Followed> ExitRouter::ProcessOf(const DatedExit& dated) {
  const TaskExit& exit = dated.exit;
  const double earliest_birth = dated.earliest_uptime - exit.lifetime_seconds;
  const double latest_birth = dated.uptime - exit.lifetime_seconds + kClockSlackSeconds;
  const auto find = [&](pid_t pid) -> std::shared_ptr<Followed> {
    const auto task = tasks_.find(pid);
    if (task == tasks_.end()) return nullptr;
    const ProcessExit& sum = task->second.process->sum;
    return sum.pid == pid && sum.birth_uptime.value_or(0) <= latest_birth ? task->second.process
                                                                          : nullptr;
  };
  const pid_t pid = exit.process != 0 ? exit.process : exit.thread;
  std::shared_ptr<Followed> process = find(pid);
  if (process != nullptr && exit.thread == pid && IsSuccessor(process->sum, earliest_birth))
    process = nullptr;
  // An old kernel's record serves only for a known process with one thread, such as a script.
  if (exit.process == 0) return process != nullptr && process->threads == 1 ? process : nullptr;
  if (process != nullptr) return process;

  const std::shared_ptr<Followed> parent = find(exit.parent);
  const std::shared_ptr<ExitInbox> inbox = parent == nullptr ? nullptr : parent->inbox.lock();
  if (inbox == nullptr || latest_birth < inbox->start_uptime - kLatenessSeconds) return nullptr;
  // An early birth can only widen the bounds on memory. But Ancestry needs children to be younger
  // than their parents.
  const double birth = std::max(earliest_birth, parent->sum.birth_uptime.value_or(0));
  process = std::make_shared<Followed>(
      Followed{.inbox = inbox,
               .sum = {.pid = pid,
                       .login = parent->sum.login,
                       .birth_uptime = birth,
                       .latest_birth_uptime = dated.uptime - exit.lifetime_seconds},
               .has_exact_threads = false});
  tasks_[pid] = {.process = process, .birth_uptime = birth};
  return process;
}

std::shared_ptr<ExitRouter::Followed> ExitRouter::Follow(pid_t pid,
                                                         std::optional<double> start_uptime,
                                                         bool login,
                                                         const std::shared_ptr<ExitInbox>& inbox) {
  std::shared_ptr<Followed> process = tasks_[pid].process;
  if (process == nullptr || process->sum.pid != pid || process->inbox.expired() ||
      IsSuccessor(process->sum, start_uptime)) {
    process = std::make_shared<Followed>(
        Followed{.sum = {.pid = pid, .birth_uptime = start_uptime}, .has_exact_threads = false});
    tasks_[pid] = {.process = process, .birth_uptime = start_uptime, .found_in_job = true};
  }
  process->inbox = inbox;
  process->sum.login = login;
  process->was_listed = true;
  if (!process->has_exact_threads) {
    ListThreads(process);
    followed_since_replay_ = true;
  }
  return process;
}

const ExitInbox* ExitRouter::JobOf(pid_t pid) const {
  const auto task = tasks_.find(pid);
  return task == tasks_.end() || is_paused() ? nullptr : task->second.process->inbox.lock().get();
}

std::vector<pid_t> ExitRouter::ForkedBy(pid_t pid) const {
  if (std::ranges::find(unrouted_births_, pid, &TaskBirth::thread) == unrouted_births_.end())
    return {};
  std::vector<pid_t> ancestors;
  absl::flat_hash_set<pid_t> born_later;
  std::for_each(unrouted_births_.rbegin(), unrouted_births_.rend(), [&](const TaskBirth& birth) {
    if (birth.thread != birth.process) return;
    if (birth.process == pid) {
      pid = birth.parent;
      if (!born_later.contains(pid)) ancestors.push_back(pid);
    }
    born_later.insert(birth.process);
  });
  return ancestors;
}

std::optional<std::vector<pid_t>> ExitRouter::TakeNewOutsiders() {
  if (is_paused()) new_outsiders_.reset();
  return std::exchange(new_outsiders_, std::vector<pid_t>());
}

void ExitRouter::Replay() {
  if (!std::exchange(followed_since_replay_, false)) return;
  std::erase_if(unrouted_births_, [this](const TaskBirth& birth) { return Route(birth); });
  std::erase_if(unrouted_exits_,
                [this](const DatedExit& dated) { return Route(dated.exit, dated.uptime); });
  RouteWithoutBirths();
}

void ExitRouter::Prune(double uptime) {
  const auto trim = [uptime](auto& events) {
    while (!events.empty() && (events.size() > kMaxUnroutedEvents ||
                               events.front().uptime < uptime - kUnroutedSeconds)) {
      events.pop_front();
    }
  };
  trim(unrouted_births_);
  trim(unrouted_exits_);
  if (tasks_.size() <= 2 * tasks_after_pruning_ + 1024) return;
  absl::erase_if(tasks_, [](const auto& entry) { return entry.second.process->inbox.expired(); });
  tasks_after_pruning_ = tasks_.size();
}

}  // namespace jobtop

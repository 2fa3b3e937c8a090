#include "daemon/sampling/processes/exit_router.h"

#include <algorithm>
#include <utility>

#include "common/instruments.h"

namespace jobtop {
namespace {

// Events that belong to no job are kept this long, in case their process is yet to be seen in one.
constexpr double kUnroutedSeconds = 5;
constexpr size_t kMaxUnroutedEvents = 8192;
constexpr size_t kMaxNewOutsiders = 1024;

// How late a job can be noticed, and how far apart two reports of one birth can be.
constexpr double kLatenessSeconds = 1;

}  // namespace

void ExitRouter::Drain() {
  const Timed timed({"collect_exits", "Drain"});
  TaskEvents events = source_->Take();
  displaced_before_ = std::exchange(displaced_, {});
  for (const TaskBirth& birth : events.births) {
    Displace(birth);
    if (Route(birth)) continue;
    unrouted_births_.push_back(birth);
    if (new_outsiders_ && birth.thread == birth.process) new_outsiders_->push_back(birth.process);
  }
  for (TaskExit& exit : events.exits) {
    if (!Route(exit, events.uptime)) unrouted_exits_.push_back({std::move(exit), events.uptime});
  }
  if (events.some_lost) ForgetAll();
  if (events.some_lost || (new_outsiders_ && new_outsiders_->size() > kMaxNewOutsiders))
    new_outsiders_.reset();
  Prune(events.uptime);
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
  constexpr double kClockSlackSeconds = 0.25;
  for (Tasks* tasks : {&displaced_before_, &displaced_, &tasks_}) {
    const auto found = tasks->find(exit.thread);
    if (found == tasks->end()) continue;
    const std::optional<double> birth = found->second.birth_uptime;
    const double end = birth ? *birth + exit.lifetime_seconds : uptime;
    // The record is of an earlier holder of the id.
    if (end > uptime + kClockSlackSeconds) continue;

    const std::shared_ptr<Followed> process = found->second.process;
    ProcessExit& sum = process->sum;
    sum.own += {.cpu_seconds = exit.cpu_seconds,
                .faults = exit.faults,
                .io = exit.io,
                .run_queue_seconds = exit.run_queue_seconds};
    sum.high_water_bytes = std::max(sum.high_water_bytes, exit.high_water_bytes);
    sum.virtual_high_water_bytes =
        std::max(sum.virtual_high_water_bytes, exit.virtual_high_water_bytes);
    sum.end_uptime = std::max(sum.end_uptime, end);
    sum.parent = exit.parent;
    sum.uid = exit.uid;
    if (exit.wait_status != 0) sum.wait_status = exit.wait_status;
    if (exit.thread == sum.pid) sum.name = exit.name;  // Other threads have names of their own.

    // The first thread's entry stays, since a thread that runs a new program takes its id.
    if (exit.thread != sum.pid) tasks->erase(found);
    if (--process->threads > 0) return true;
    if (const auto inbox = std::exchange(process->inbox, {}).lock()) inbox->exits.push_back(sum);
    for (Tasks* holder : {&displaced_before_, &displaced_, &tasks_}) {
      const auto first = holder->find(sum.pid);
      if (first != holder->end() && first->second.process == process) holder->erase(first);
    }
    return true;
  }
  return false;
}

std::shared_ptr<ExitRouter::Followed> ExitRouter::Follow(pid_t pid,
                                                         std::optional<double> start_uptime,
                                                         bool login,
                                                         const std::shared_ptr<ExitInbox>& inbox) {
  Task& first = tasks_[pid];
  if (first.process != nullptr && first.process->sum.pid == pid &&
      !first.process->inbox.expired()) {
    first.process->inbox = inbox;
    first.process->sum.login = login;
    return first.process;
  }
  auto process = std::make_shared<Followed>(
      Followed{.inbox = inbox,
               .sum = {.pid = pid, .login = login, .birth_uptime = start_uptime},
               .threads = 1});
  first = {.process = process, .birth_uptime = start_uptime, .found_in_job = true};
  for (const pid_t thread : proc_->ListThreads(pid)) {
    if (thread == pid) continue;
    tasks_[thread] = {.process = process, .found_in_job = true};
    ++process->threads;
  }
  followed_since_replay_ = true;
  return process;
}

const ExitInbox* ExitRouter::JobOf(pid_t pid) const {
  const auto task = tasks_.find(pid);
  return task == tasks_.end() ? nullptr : task->second.process->inbox.lock().get();
}

bool ExitRouter::TakeHasNewOutsider() {
  const auto pids = std::exchange(new_outsiders_, std::vector<pid_t>());
  return !pids || std::ranges::any_of(
                      *pids, [](pid_t pid) { return ProcFs::ReadCpuClock(pid).has_value(); });
}

void ExitRouter::Replay() {
  if (!std::exchange(followed_since_replay_, false)) return;
  std::erase_if(unrouted_births_, [this](const TaskBirth& birth) { return Route(birth); });
  std::erase_if(unrouted_exits_,
                [this](const DatedExit& dated) { return Route(dated.exit, dated.uptime); });
}

// A lost exit would leave a process waiting for a thread for ever. So all are forgotten, and jobs
// must ask for theirs to be followed again.
void ExitRouter::ForgetAll() {
  CountIncident(Incident::kDroppedExits);
  for (const auto& [thread, task] : std::exchange(tasks_, {})) {
    if (const auto inbox = std::exchange(task.process->inbox, {}).lock()) inbox->some_lost = true;
  }
  unrouted_births_.clear();
  unrouted_exits_.clear();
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

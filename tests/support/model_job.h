#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/support/fake_node.h"

namespace jobtop {

// A simple kernel for one job and its neighbours. It writes what a real kernel would show, and
// keeps the true figures for the test to compare with. Its few pids are reused again and again.
class ModelJob {
 public:
  static constexpr pid_t kInit = 1;

  struct Truth {
    int cpu_ticks = 0;
    uint64_t written_bytes = 0;
    uint64_t peak_kib = 0;
    std::map<std::string, uint64_t> count_of_name;
    std::map<std::string, int> ticks_of_name;
    bool all_waited_for = true;  // Every process was waited for by a parent in the job.
  };

  ModelJob(FakeNode& node, bool has_cpu_cgroup) : node_(node), has_cpu_cgroup_(has_cpu_cgroup) {
    neighbour_ = Create(kInit, /*in_job=*/false);
  }

  const std::vector<Truth>& runs() const { return runs_; }

  void Begin() {
    runs_.emplace_back();
    script_ = Create(kInit, /*in_job=*/true);
  }

  // Ends all the job's processes but its script, the youngest first, and waits for each.
  void EndProcesses() {
    for (std::vector<pid_t> left; (left = JobPids(/*with_zombies=*/true)).size() > 1;) {
      const pid_t youngest =
          *std::ranges::max_element(left, {}, [this](pid_t pid) { return tasks_[pid].birth; });
      if (tasks_[youngest].shown.state != 'Z') Terminate(youngest);
      if (tasks_.contains(youngest)) Collect(youngest);
    }
  }

  void End() {
    Terminate(script_);
    Show();
    node_.Remove(kFreezer);
    node_.Remove(kCpuacct);
  }

  // In each of these, `choice` picks the process.
  void Fork(size_t choice) { Create(Pick(choice), tasks_[Pick(choice)].in_job); }

  void Work(size_t choice, int ticks, bool on_new_thread) {
    Task& task = tasks_[Pick(choice)];
    const uint64_t bytes = uint64_t{4096} * ticks;
    task.shown.cpu_ticks += ticks;
    task.shown.written_bytes += bytes;
    const pid_t thread = on_new_thread ? NextPid() : 0;
    TaskExit thread_record{
        .thread = thread, .parent = task.shown.parent, .name = "thread", .process = Pick(choice)};
    TaskExit& record = thread != 0 ? thread_record : task.record;
    record.cpu_seconds += ticks * 0.01;
    record.io.write_bytes += bytes;
    if (thread != 0) {
      node_.task_events().births.push_back({.thread = thread,
                                            .process = Pick(choice),
                                            .parent = task.shown.parent,
                                            .uptime = node_.uptime()});
      node_.task_events().exits.push_back(record);
    }
    if (!task.in_job) return;
    runs_.back().cpu_ticks += ticks;
    runs_.back().written_bytes += bytes;
    runs_.back().ticks_of_name[task.shown.name] += ticks;
  }

  void Resize(size_t choice, uint64_t kib) {
    FakeNode::Process& shown = tasks_[Pick(choice)].shown;
    shown.faults += (std::max(kib, shown.anonymous_kib) - shown.anonymous_kib) * 1024 / PageBytes();
    shown.anonymous_kib = kib;
    shown.high_water_kib = std::max(shown.high_water_kib, kib);
    uint64_t held = 0;
    for (const pid_t pid : JobPids(/*with_zombies=*/false)) held += tasks_[pid].shown.anonymous_kib;
    runs_.back().peak_kib = std::max(runs_.back().peak_kib, held);
  }

  void IgnoreChildren(size_t choice) { tasks_[Pick(choice)].ignores_children = true; }

  void Exit(size_t choice) {
    if (const pid_t pid = Pick(choice); pid != script_ && pid != neighbour_) Terminate(pid);
  }

  void Reap(size_t choice) {
    std::vector<pid_t> zombies;
    for (const auto& [pid, task] : tasks_) {
      if (task.shown.state == 'Z') zombies.push_back(pid);
    }
    if (!zombies.empty()) Collect(zombies[choice % zombies.size()]);
  }

  // Writes /proc and the cgroups.
  void Show() {
    for (auto& [pid, task] : tasks_) {
      if (std::exchange(task.written, task.shown) != task.shown) node_.Set(pid, task.shown);
    }
    node_.Write(absl::StrCat(kFreezer, "/step_batch/cgroup.procs"),
                absl::StrJoin(JobPids(/*with_zombies=*/false), "\n"));
    if (has_cpu_cgroup_) {
      node_.Write(absl::StrCat(kCpuacct, "/cpuacct.usage"),
                  absl::StrCat(runs_.back().cpu_ticks * int64_t{10'000'000}));
    }
  }

 private:
  static constexpr const char* kFreezer = "cgroup/freezer/slurm/uid_1000/job_7";
  static constexpr const char* kCpuacct = "cgroup/cpuacct/slurm/uid_1000/job_7";
  static constexpr pid_t kFirstPid = 100;
  static constexpr pid_t kPids = 14;

  struct Task {
    FakeNode::Process shown;
    std::optional<FakeNode::Process> written;
    TaskExit record;  // The exit record of the process's first thread.
    double birth = 0;
    bool in_job = false;
    bool ignores_children = false;
  };

  // Returns a free pid, or 0 if there is none. Even the busiest node takes over a second to go
  // through all its pids.
  pid_t NextPid() {
    for (pid_t pid = kFirstPid; pid < kFirstPid + kPids; ++pid) {
      if (tasks_.contains(pid) || node_.uptime() < given_uptime_[pid] + 1.1) continue;
      given_uptime_[pid] = node_.uptime();
      return pid;
    }
    return 0;
  }

  pid_t Create(pid_t parent, bool in_job) {
    pid_t pid = NextPid();
    for (; pid == 0 && parent == kInit; pid = NextPid()) node_.Pass(1);
    if (pid == 0) return 0;
    const std::string name = absl::StrCat("name", ++created_ % 3);
    tasks_[pid] = {.shown = {.parent = parent,
                             .name = name,
                             .start_ticks = static_cast<int>(node_.uptime() * 100),
                             .faults = 1},
                   .birth = node_.uptime(),
                   .in_job = in_job};
    node_.task_events().births.push_back(
        {.thread = pid, .process = pid, .parent = parent, .uptime = node_.uptime()});
    if (in_job) ++runs_.back().count_of_name[name];
    return pid;
  }

  void Terminate(pid_t pid) {
    Task& task = tasks_[pid];
    TaskExit& record = task.record;
    record.thread = record.process = pid;
    record.ends_process = true;
    record.parent = task.shown.parent;
    record.uid = task.shown.uid;
    record.name = task.shown.name;
    record.lifetime_seconds = node_.uptime() - task.birth;
    record.faults = task.shown.faults;
    record.high_water_bytes = task.shown.high_water_kib * 1024;
    node_.task_events().exits.push_back(record);
    task.shown.state = 'Z';
    task.shown.anonymous_kib = 0;
    std::vector<pid_t> orphaned_zombies;
    for (auto& [child_pid, child] : tasks_) {
      if (child.shown.parent != pid) continue;
      child.shown.parent = kInit;
      if (child.shown.state == 'Z') orphaned_zombies.push_back(child_pid);
    }
    for (const pid_t zombie : orphaned_zombies) Collect(zombie);
    if (task.shown.parent == kInit || tasks_[task.shown.parent].ignores_children) Collect(pid);
  }

  void Collect(pid_t pid) {
    const Task child = tasks_.extract(pid).mapped();
    node_.Remove(absl::StrCat("proc/", pid));
    if (child.shown.parent == kInit || tasks_[child.shown.parent].ignores_children) {
      if (child.in_job && pid != script_) runs_.back().all_waited_for = false;
      return;
    }
    FakeNode::Process& parent = tasks_[child.shown.parent].shown;
    parent.waited_ticks += child.shown.cpu_ticks + child.shown.waited_ticks;
    parent.waited_faults += child.shown.faults + child.shown.waited_faults;
    parent.written_bytes += child.shown.written_bytes;
  }

  std::vector<pid_t> JobPids(bool with_zombies) const {
    std::vector<pid_t> pids;
    for (const auto& [pid, task] : tasks_) {
      if (task.in_job && (with_zombies || task.shown.state != 'Z')) pids.push_back(pid);
    }
    return pids;
  }

  pid_t Pick(size_t choice) const {
    std::vector<pid_t> running;
    for (const auto& [pid, task] : tasks_) {
      if (task.shown.state != 'Z') running.push_back(pid);
    }
    return running[choice % running.size()];
  }

  FakeNode& node_;
  const bool has_cpu_cgroup_;
  std::map<pid_t, Task> tasks_;
  std::map<pid_t, double> given_uptime_;
  std::vector<Truth> runs_;
  pid_t script_ = 0;
  pid_t neighbour_ = 0;
  int created_ = 0;
};

}  // namespace jobtop

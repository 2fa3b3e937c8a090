#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "daemon/sampling/discovery/cgroup_finder.h"
#include "daemon/sampling/sampler.h"
#include "schedulers/registry/registry.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {

// A sampler on hand-made /proc and cgroup trees, with a clock that only the test moves.
class FakeNode {
 public:
  static constexpr double kInterval = 2;

  struct Process {
    pid_t parent = 1;
    uid_t uid = 1000;
    std::string name = "work";
    char state = 'S';
    int start_ticks = 100'000;  // By default, a process starts when the node's clock does.
    int cpu_ticks = 0;
    int waited_ticks = 0;
    uint64_t waited_faults = 0;
    uint64_t written_bytes = 0;
    uint64_t faults = 0;
    uint64_t anonymous_kib = 0;
    uint64_t high_water_kib = 0;
    int threads = 1;

    bool operator==(const Process&) const = default;
  };

  // What the kernel would tell a listener for exit records.
  class Listener final : public TaskEventSource {
   public:
    explicit Listener(FakeNode& node) : node_(node) {}
    std::vector<int> fds() const override { return {node_.has_task_events_.fd()}; }
    void Pause(const std::vector<uint32_t>& cpus) override { node_.paused_cpus_ = cpus; }
    absl::Status Resume() override {
      DropPaused();
      node_.paused_cpus_.reset();
      return absl::OkStatus();
    }
    TaskEvents Take() override {
      DropPaused();
      node_.has_task_events_.Clear();
      node_.task_events_.uptime = node_.now_.uptime;
      return std::exchange(node_.task_events_, {});
    }

   private:
    // The exits that a test adds during a pause of some CPUs are taken to be on the others.
    void DropPaused() {
      if (node_.paused_cpus_) node_.task_events_.births.clear();
      if (node_.paused_cpus_ && node_.paused_cpus_->empty()) node_.task_events_.exits.clear();
    }

    FakeNode& node_;
  };

  struct Options {
    bool exit_records = false;
    bool store = false;
  };

  FakeNode() : FakeNode(Options()) {}
  explicit FakeNode(Options options) : options_(options) {
    std::filesystem::create_directory(root_.path() / "proc");
    std::filesystem::create_directory(root_.path() / "cgroup");
    Start();
  }

  // Starts the sampler. It has missed all events so far, as a restarted daemon would have.
  void Start() {
    task_events_ = {};
    paused_cpus_.reset();
    const std::shared_ptr<const ProcFs> proc = *ProcFs::Open(root_.path() / "proc");
    history_ = *History::Open(
        {.directory = options_.store ? root_.path() / "state" : "", .max_age = {}}, now_);
    Sampler::Sources sources{.clock = [this] { return now_; }};
    sources.finders.push_back(std::make_unique<Finder>(*this, proc));
    if (options_.exit_records) sources.task_events = std::make_unique<Listener>(*this);
    sampler_ = std::make_unique<Sampler>(
        NodeContext{.name = "n1", .interval_seconds = kInterval, .proc = proc}, std::move(sources),
        events_, live_parts_, *history_);
    sampler_->Tick();
  }

  // Stops the sampler with no last sample or checkpoint.
  void Kill() {
    sampler_.reset();
    history_.reset();
  }

  double uptime() const { return now_.uptime; }
  TaskEvents& task_events() {
    has_task_events_.Raise();
    return task_events_;
  }

  // The CPUs whose exit records are paused, where an empty list means all.
  const std::optional<std::vector<uint32_t>>& paused_cpus() const { return paused_cpus_; }

  // Has `parent` start `count` children that end at once.
  void AddBriefChildren(pid_t parent, int count, double cpu_seconds_each) {
    for (pid_t pid = 100'000; pid < 100'000 + count; ++pid) {
      task_events().births.push_back(
          {.thread = pid, .process = pid, .parent = parent, .uptime = uptime()});
      task_events_.exits.push_back({.thread = pid,
                                    .parent = parent,
                                    .name = "brief",
                                    .cpu_seconds = cpu_seconds_each,
                                    .process = pid,
                                    .ends_process = true});
    }
  }

  void SetForkCount(uint64_t count) const { Write("proc/stat", absl::StrCat("processes ", count)); }

  Sampler& sampler() { return *sampler_; }
  LiveParts& live_parts() { return live_parts_; }
  const Events& events() const { return events_; }

  // Writes a file, whose `path` starts with "proc/" or "cgroup/".
  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root_.path() / path).parent_path());
    std::ofstream(root_.path() / path) << text << '\n';
  }

  // Moves a folder out of the sampler's sight. Unlike Remove, this keeps its inode from being
  // reused.
  void SetAside(const std::string& path) const {
    std::filesystem::rename(root_.path() / path, root_.path() / "aside");
  }

  void Remove(const std::string& path) const { std::filesystem::remove_all(root_.path() / path); }

  void Set(pid_t pid, const Process& process) const {
    const std::string directory = absl::StrCat("proc/", pid);
    Write(directory + "/stat",
          absl::StrFormat("%d (%s) %c %d 1 1 0 -1 0 %d %d 0 0 %d 0 %d 0 20 0 %d 0 %d 0 0 0", pid,
                          process.name, process.state, process.parent, process.faults,
                          process.waited_faults, process.cpu_ticks, process.waited_ticks,
                          process.threads, process.start_ticks));
    Write(directory + "/status",
          absl::StrFormat("PPid:\t%d\nUid:\t%d\t0\t0\t0\nVmHWM:\t%d kB\nRssAnon:\t%d kB",
                          process.parent, process.uid, process.high_water_kib,
                          process.anonymous_kib));
    Write(directory + "/io", absl::StrCat("rchar: 0\nwchar: ", process.written_bytes,
                                          "\nread_bytes: 0\nwrite_bytes: 0"));
  }

  // Lets the sampler see what has changed, with no time passing.
  void ServeEvents() { sampler_->ServeEvents(); }

  void Pass(double seconds) {
    now_.wall += seconds;
    now_.uptime += seconds;
  }

  // Has the sampler's next search for jobs call `action` on each job, before the search returns.
  void DuringNextSearch(std::function<void(FoundJob&)> action) { in_search_ = std::move(action); }

  void Tick() {
    Pass(kInterval);
    sampler_->Tick();
  }

  // Returns the open and the closed parts, in order of sequence.
  std::vector<v1::Part> Parts() const {
    v1::NodeInfo info;
    std::map<uint64_t, v1::Part> by_sequence;
    for (const auto& records : {history_->Find({.details = true}, info),
                                live_parts_.Find([](const v1::Part&) { return true; })}) {
      for (const SharedPart& record : records) by_sequence[record->part.sequence()] = record->part;
    }
    std::vector<v1::Part> parts;
    parts.reserve(by_sequence.size());
    for (const auto& [sequence, part] : by_sequence) parts.push_back(part);
    return parts;
  }

  v1::Part OnlyPart() const {
    const std::vector<v1::Part> parts = Parts();
    EXPECT_EQ(parts.size(), 1);
    return parts.empty() ? v1::Part() : parts.front();
  }

 private:
  class Finder final : public JobFinder {
   public:
    Finder(FakeNode& node, std::shared_ptr<const ProcFs> proc)
        : node_(node),
          cgroups_(*Directory::Open(node.root_.path() / "cgroup"), AllJobLayouts(), "n1",
                   std::move(proc), node.events_) {}

    std::vector<FoundJob> FindNewJobs(double uptime, bool is_tick) override {
      std::vector<FoundJob> found = cgroups_.FindNewJobs(uptime, is_tick);
      if (node_.in_search_) std::ranges::for_each(found, std::exchange(node_.in_search_, nullptr));
      return found;
    }

   private:
    FakeNode& node_;
    CgroupFinder cgroups_;
  };

  const Options options_;
  const ScratchFolder root_;
  Instant now_{.wall = 1'700'000'000, .uptime = 1000};
  std::function<void(FoundJob&)> in_search_;
  Events events_;
  TaskEvents task_events_;
  std::optional<std::vector<uint32_t>> paused_cpus_;
  Wakeup has_task_events_;
  LiveParts live_parts_;
  std::unique_ptr<History> history_;
  std::unique_ptr<Sampler> sampler_;
};

}  // namespace jobtop

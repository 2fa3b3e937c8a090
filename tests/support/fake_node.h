#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "daemon/sampling/cgroup_finder.h"
#include "daemon/sampling/sampler.h"
#include "schedulers/registry.h"

namespace jobtop {

// A sampler on hand-made /proc and cgroup trees, with a clock that only ticks move.
class FakeNode {
 public:
  static constexpr double kInterval = 2;

  struct Process {
    pid_t parent = 1;
    uid_t uid = 1000;
    std::string name = "work";
    int start_ticks = 100'000;  // When the node's clock starts.
    int cpu_ticks = 0;
    int waited_ticks = 0;
    int waited_children = 0;
    uint64_t written_bytes = 0;
  };

  FakeNode() {
    std::string pattern = testing::TempDir() + "jobtop-XXXXXX";
    root_ = mkdtemp(pattern.data());
    std::filesystem::create_directory(root_ / "proc");
    std::filesystem::create_directory(root_ / "cgroup");
    const std::shared_ptr<const ProcFs> proc = *ProcFs::Open(root_ / "proc");
    std::vector<std::unique_ptr<JobFinder>> finders;
    finders.push_back(std::make_unique<CgroupFinder>(*Directory::Open(root_ / "cgroup"),
                                                     AllJobLayouts(), "n1", proc, events_));
    sampler_ = std::make_unique<Sampler>(
        NodeContext{.name = "n1", .interval_seconds = kInterval, .proc = proc}, std::move(finders),
        events_, ledger_, [this] { return now_; });
    sampler_->Tick();
  }

  ~FakeNode() { std::filesystem::remove_all(root_); }
  FakeNode(const FakeNode&) = delete;
  FakeNode& operator=(const FakeNode&) = delete;

  // `path` starts with "proc/" or "cgroup/".
  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }

  void Remove(const std::string& path) const { std::filesystem::remove_all(root_ / path); }

  void Set(pid_t pid, const Process& process) const {
    const std::string directory = absl::StrCat("proc/", pid);
    Write(directory + "/stat",
          absl::StrFormat("%d (%s) S %d 1 1 0 -1 0 0 %d 0 0 %d 0 %d 0 20 0 1 0 %d 0 0 0", pid,
                          process.name, process.parent, process.waited_children, process.cpu_ticks,
                          process.waited_ticks, process.start_ticks));
    Write(directory + "/status",
          absl::StrFormat("PPid:\t%d\nUid:\t%d\t0\t0\t0", process.parent, process.uid));
    Write(directory + "/io", absl::StrCat("rchar: 0\nwchar: ", process.written_bytes,
                                          "\nread_bytes: 0\nwrite_bytes: 0"));
  }

  // Lets the sampler see what has changed, with no time passing.
  void Attend() { sampler_->Attend(); }

  void Tick() {
    now_.wall += kInterval;
    now_.uptime += kInterval;
    sampler_->Tick();
  }

  std::vector<v1::Part> Parts() const {
    std::vector<v1::Part> parts;
    for (const SharedPart& record : ledger_.Find([](const v1::Part&) { return true; }, true)) {
      parts.push_back(record->part);
    }
    return parts;
  }

  v1::Part OnlyPart() const {
    const std::vector<v1::Part> parts = Parts();
    EXPECT_EQ(parts.size(), 1);
    return parts.empty() ? v1::Part() : parts.front();
  }

 private:
  std::filesystem::path root_;
  Instant now_{.wall = 1'700'000'000, .uptime = 1000};
  Events events_;
  Ledger ledger_{now_.wall};
  std::unique_ptr<Sampler> sampler_;
};

}  // namespace jobtop

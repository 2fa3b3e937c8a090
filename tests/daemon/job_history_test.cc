// Random histories of a job, played to the sampler and to a simple model.

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <tuple>

#include "model/merge.h"
#include "model/timeline.h"
#include "tests/support/model_job.h"

namespace jobtop {
namespace {

enum Move {
  kFork,
  kWork,
  kThread,
  kResize,
  kExit,
  kReap,
  kIgnore,
  kTick,
  kRequeue,
  kRestart,
  kStorm,
  kCalm
};
using Play = std::tuple<int, int, int>;  // A move, the process that makes it, and how much.

struct Setting {
  bool exit_records = false;
  bool cpu_cgroup = false;
};

class Playback {
 public:
  explicit Playback(Setting setting)
      : setting_(setting),
        node_({.exit_records = setting.exit_records, .store = true}),
        job_(node_, setting.cpu_cgroup) {
    Begin();
  }

  // Adds job 8, which is the one that storms.
  void AddNeighbour(bool has_cpuset) {
    neighbour_has_cpuset_ = has_cpuset;
    node_.Set(kNeighbour, {.uid = 2000});
    node_.Write("cgroup/cpuset/slurm/uid_2000/job_8/step_0/cgroup.procs", absl::StrCat(kNeighbour));
    if (has_cpuset) node_.Write("cgroup/cpuset/slurm/uid_2000/job_8/cpuset.cpus", "1");
    node_.ServeEvents();
  }

  void Make(const Play& play) {
    const auto [move, choice, amount] = play;
    node_.Pass(0.05);
    if (move == kFork) job_.Fork(choice);
    if (move == kWork || move == kThread) job_.Work(choice, amount, move == kThread);
    if (move == kResize) job_.Resize(choice, uint64_t{1024} * amount);
    if (move == kExit) job_.Exit(choice);
    if (move == kReap) job_.Reap(choice);
    if (move == kIgnore) job_.IgnoreChildren(choice);
    if (move == kTick) Sample();
    if (move == kStorm && !node_.paused_cpus()) Storm();
    if (move == kCalm) node_.SetForkCount(1);
    if (move == kRequeue) End(), Begin();
    if (move == kRestart && !down_) {
      node_.Kill();
      down_ = restarted_.back() = true;
    }
    ServeEvents();
  }

  void EndAndCheck() {
    End();
    std::vector<v1::Part> parts = node_.Parts();
    std::erase_if(parts, [](const v1::Part& part) { return part.job_id() != "7"; });
    RC_ASSERT(parts.size() == job_.runs().size());
    for (size_t i = 0; i < parts.size(); ++i) {
      RC_ASSERT(parts[i].closed());
      RC_ASSERT(HasGap(parts[i].provenance(), v1::GAP_RESTARTED) == restarted_[i]);
      const bool has_gap = HasGap(parts[i].provenance(), v1::GAP_EXITS_LOST);
      RC_ASSERT(has_stormed_ || !has_gap);
      // Without fork events, an orphan's record names no parent in the job.
      const bool may_lack = has_stormed_ && !job_.runs()[i].all_waited_for;
      if (neighbour_has_cpuset_ && setting_.cpu_cgroup && !may_lack) RC_ASSERT(!has_gap);
      const bool all_recorded =
          setting_.exit_records && !restarted_[i] && !has_gap && !(may_lack && setting_.cpu_cgroup);
      CheckTotals(parts[i], job_.runs()[i], all_recorded);
      CheckCommands(parts[i], job_.runs()[i], all_recorded);
      CheckMemory(parts[i], job_.runs()[i], all_recorded);
    }
  }

 private:
  static constexpr pid_t kNeighbour = 50;

  // The pause lasts until the node's count of forks can be read, and stands still.
  void Storm() {
    node_.Remove("proc/stat");
    node_.AddBriefChildren(kNeighbour, 2100, 0.0001);
    Sample();
    RC_ASSERT(node_.paused_cpus().has_value());
    has_stormed_ = true;
  }

  void ServeEvents() {
    if (down_) return;
    job_.Show();
    node_.ServeEvents();
  }

  void Sample() {
    ServeEvents();
    node_.Pass(0.25);  // A batch of exit records is due.
    ServeEvents();
    job_.Show();
    if (std::exchange(down_, false)) {
      node_.Start();
    } else {
      node_.Tick();
    }
  }

  void Begin() {
    job_.Begin();
    restarted_.push_back(false);
    job_.Show();
    node_.ServeEvents();
  }

  void End() {
    job_.EndProcesses();
    Sample();
    job_.End();
    node_.Tick();
  }

  void CheckTotals(const v1::Part& part, const ModelJob::Truth& truth, bool all_recorded) const {
    const v1::Usage& usage = part.usage();
    const int64_t ticks = std::llround(usage.cpu_seconds() * 100);
    RC_ASSERT(ticks <= truth.cpu_ticks);
    RC_ASSERT(usage.write_bytes() <= truth.written_bytes);
    const bool all_visible = all_recorded || truth.all_waited_for;
    if (all_visible || setting_.cpu_cgroup) RC_ASSERT(ticks == truth.cpu_ticks);
    if (all_visible) RC_ASSERT(usage.write_bytes() == truth.written_bytes);

    double in_timeline = 0;
    for (const TimelinePoint& point : PointsOf(part.timeline(), v1::QUANTITY_CPU)) {
      in_timeline += point.total;
    }
    RC_ASSERT(std::llround(in_timeline * 100) == ticks);
  }

  static void CheckCommands(const v1::Part& part, ModelJob::Truth truth, bool all_recorded) {
    double seconds = 0;
    for (const v1::Command& row : part.commands()) {
      seconds += row.cpu_seconds();
      if (!row.has_name()) continue;
      const int64_t ticks = std::llround(row.cpu_seconds() * 100);
      RC_ASSERT(row.count() <= truth.count_of_name[row.name()]);
      RC_ASSERT(ticks <= truth.ticks_of_name[row.name()]);
      if (row.count() == truth.count_of_name[row.name()] &&
          ticks == truth.ticks_of_name[row.name()]) {
        truth.count_of_name.erase(row.name());
      }
    }
    RC_ASSERT(std::abs(seconds - part.usage().cpu_seconds()) < 1e-6);
    if (all_recorded) RC_ASSERT(truth.count_of_name.empty());
  }

  static void CheckMemory(const v1::Part& part, const ModelJob::Truth& truth, bool all_recorded) {
    RC_ASSERT(part.usage().memory_peak_bytes() <= truth.peak_kib * 1024);
    if (all_recorded || truth.all_waited_for) {
      RC_ASSERT(part.usage().memory_peak_upper_bytes() >= truth.peak_kib * 1024);
    }
  }

  const Setting setting_;
  FakeNode node_;
  ModelJob job_;
  bool down_ = false;
  bool has_stormed_ = false;
  bool neighbour_has_cpuset_ = false;
  std::vector<bool> restarted_;
};

TEST(JobHistoryTest, NothingIsLostOrCountedTwice) {
  setenv("RC_PARAMS", "seed=1 max_success=150 max_size=150", /*replace=*/0);  // NOLINT(*-mt-unsafe)
  const auto move = rc::gen::weightedElement<int>({{25, kFork},
                                                   {20, kWork},
                                                   {5, kThread},
                                                   {15, kResize},
                                                   {15, kExit},
                                                   {15, kReap},
                                                   {1, kIgnore},
                                                   {10, kTick},
                                                   {1, kRequeue},
                                                   {1, kRestart}});
  const auto number = rc::gen::resize(100, rc::gen::inRange(0, 100));
  EXPECT_TRUE(rc::check([&](bool exit_records, bool cpu_cgroup) {
    const auto plays = *rc::gen::container<std::vector<Play>>(rc::gen::tuple(move, number, number));
    Playback playback({.exit_records = exit_records, .cpu_cgroup = cpu_cgroup});
    for (const Play& play : plays) playback.Make(play);
    playback.EndAndCheck();
  }));
}

// A storm on other CPUs costs the job no records, though the node's fork events stop. One on all
// CPUs may, but then the job must say so.
TEST(JobHistoryTest, NeighboursStormLeavesFiguresRightOrMarked) {
  setenv("RC_PARAMS", "seed=1 max_success=150 max_size=150", /*replace=*/0);  // NOLINT(*-mt-unsafe)
  const auto move = rc::gen::weightedElement<int>({{25, kFork},
                                                   {20, kWork},
                                                   {5, kThread},
                                                   {15, kResize},
                                                   {15, kExit},
                                                   {15, kReap},
                                                   {10, kTick},
                                                   {2, kStorm},
                                                   {2, kCalm}});
  const auto number = rc::gen::resize(100, rc::gen::inRange(0, 100));
  EXPECT_TRUE(rc::check([&](bool cpu_cgroup, bool has_cpuset) {
    const auto plays = *rc::gen::container<std::vector<Play>>(rc::gen::tuple(move, number, number));
    Playback playback({.exit_records = true, .cpu_cgroup = cpu_cgroup});
    playback.AddNeighbour(has_cpuset);
    for (const Play& play : plays) playback.Make(play);
    playback.EndAndCheck();
  }));
}

}  // namespace
}  // namespace jobtop

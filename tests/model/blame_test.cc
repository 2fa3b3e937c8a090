// The causes that a summary names: hangs, leaks, other work on the CPUs, and how a job died.
#include <gmock/gmock.h>

#include <functional>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "daemon/sampling/figures/progress_tracker.h"
#include "model/advice/assess.h"
#include "model/progress.h"
#include "tests/model/sample_run.h"
#include "tests/support/messages.h"
#include "views/ending_text.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::vector<std::string> AdviceIds(const v1::Run& run) {
  std::vector<std::string> ids;
  const v1::Assessment assessment = Assess(run, {});
  for (const v1::Advice& advice : assessment.advice()) ids.push_back(advice.id());
  return ids;
}

// The summary, on one line.
std::string Flowing(const v1::Run& run, bool verbose = false) {
  const std::string text =
      SummaryText({.runs = {{.run = run, .assessment = Assess(run, {})}}}, {.verbose = verbose});
  return absl::StrJoin(absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty()), " ");
}

// What a job does in one sampling interval.
struct Doing {
  double cpus = 0;
  uint64_t written_bytes = 0;
  double read_bytes = 0;
  double memory_bytes = 0;
};

// A job that is sampled as on a node. The scheduler notices 24 s late that its time is up, and the
// job then prints an error for `dying_seconds`. `doing` is given the share of the limit so far.
v1::Run TimedOutRun(double limit, const std::function<Doing(double)>& doing,
                    double dying_seconds = 2) {
  const double interval = std::max(2.0, limit / 4000);
  const double wall = limit + 24 + dying_seconds;
  v1::Run run = SampleRun{.nodes = {{{1, 0, 0.1}}},
                          .cpus = 1,
                          .memory_gib = 2,
                          .wall_seconds = wall,
                          .limit_seconds = limit,
                          .state = v1::JOB_STATE_TIMEOUT}
                    .Build();
  run.mutable_facts()->mutable_limits()->clear_max_seconds();
  run.mutable_provenance()->set_interval_seconds(interval);
  v1::Timeline timeline;
  v1::Usage& usage = *run.mutable_usage();
  ProgressTracker tracker;
  for (double from = 0; from < wall;) {
    const double to = std::min(wall, from + (from < limit ? interval : 2));
    const Doing now =
        to > limit + 24 ? Doing{.cpus = 0.3, .written_bytes = 900} : doing(to / limit);
    const auto add = [&](v1::Quantity quantity, double total) {
      AddTotal(quantity, SampleRun::kStart + from, SampleRun::kStart + to, total, timeline);
      AddPeak(quantity, SampleRun::kStart + from, SampleRun::kStart + to, total / (to - from),
              timeline);
    };
    add(v1::QUANTITY_CPU, now.cpus * (to - from));
    add(v1::QUANTITY_READ, now.read_bytes * (to - from));
    add(v1::QUANTITY_WRITE, static_cast<double>(now.written_bytes));
    add(v1::QUANTITY_MEMORY, now.memory_bytes * (to - from));
    usage.set_cpu_seconds(usage.cpu_seconds() + now.cpus * (to - from));
    usage.set_write_bytes(usage.write_bytes() + now.written_bytes);
    tracker.Observe(SampleRun::kStart, SampleRun::kStart + to, usage);
    from = to;
  }
  *run.mutable_progress() = tracker.progress();
  *run.mutable_nodes(0)->mutable_usage() = usage;
  *run.mutable_nodes(0)->mutable_timeline() = *run.mutable_timeline() = timeline;
  return run;
}

// The parameter is the time limit.
class HangTest : public testing::TestWithParam<double> {
 protected:
  // The verdict must be the same for a record without progress, and for a job that is slow to die.
  static void ExpectAdvice(const std::function<Doing(double)>& doing, const std::string& id,
                           const std::string& words = "") {
    for (const double dying_seconds : {2, 30}) {
      v1::Run run = TimedOutRun(GetParam(), doing, dying_seconds);
      EXPECT_THAT(AdviceIds(run), AllOf(Contains(id), testing::SizeIs(1))) << Flowing(run);
      EXPECT_THAT(Flowing(run), HasSubstr(words));
      run.clear_progress();
      EXPECT_THAT(AdviceIds(run), ElementsAre(id)) << Flowing(run);
    }
  }

  // True in one sampling interval out of every `share` of the limit.
  static bool Every(double share, double time) {
    const double interval = std::max(2.0, GetParam() / 4000) / GetParam();
    return std::fmod(time + interval / 2, share) < interval;
  }
};

TEST_P(HangTest, DeadlockThatSpinsAfterRegularOutput) {
  ExpectAdvice(
      [](double time) {
        return Doing{1, time < 0.3 ? 80U : 0};
      },
      "stalled", "it wrote regularly until then");
}

TEST_P(HangTest, OutputAndComputingStop) {
  ExpectAdvice(
      [](double time) {
        return time < 0.5 ? Doing{1, 80} : Doing();
      },
      "stalled", "it used no CPU and wrote nothing. If so, more time would not help.");
}

TEST_P(HangTest, SummarySaysWhenTheComputingStopped) {
  const v1::Run run = TimedOutRun(
      GetParam(),
      [](double time) {
        return time < 0.5 ? Doing{1, 80} : Doing();
      },
      2);
  EXPECT_THAT(Flowing(run), HasSubstr("It hardly used a CPU after "));
}

TEST_P(HangTest, IdleFromItsStart) {
  ExpectAdvice([](double /*time*/) { return Doing{.cpus = 0.002}; }, "stalled",
               "It never wrote anything. It hardly used a CPU at all.");
}

TEST_P(HangTest, SilentSolverGetsMoreTime) {
  ExpectAdvice([](double /*time*/) { return Doing{.cpus = 1}; }, "longer-time");
}

TEST_P(HangTest, SolverWithABannerGetsMoreTime) {
  const double banner = std::max(4.0, GetParam() / 1000) / GetParam();
  ExpectAdvice(
      [banner](double time) {
        return Doing{1, time <= banner ? 80U : 0};
      },
      "longer-time", "It last wrote anything at");
}

TEST_P(HangTest, JobThatStillWritesGetsMoreTimeEvenIfItIsIdle) {
  for (const double share : {0.04, 0.1, 0.2}) {
    for (const double cpus : {0, 1})
      ExpectAdvice(
          [=](double time) {
            return Doing{cpus, Every(share, time) ? 80U : 0};
          },
          "longer-time");
  }
}

TEST_P(HangTest, JobThatStillReadsGetsMoreTime) {
  ExpectAdvice([](double time) { return Doing{0.01, time < 0.3 ? 80U : 0, 5e6}; }, "longer-time");
}

INSTANTIATE_TEST_SUITE_P(Limits, HangTest, testing::Values(60, 120, 900, 2 * 86400));

TEST(StalledTest, HungJobAtTheLongestLimitIsNotToldToFindMoreTime) {
  v1::Run run = TimedOutRun(900, [](double /*time*/) { return Doing(); });
  run.mutable_facts()->mutable_limits()->set_max_seconds(900);
  EXPECT_THAT(AdviceIds(run), ElementsAre("stalled"));
}

TEST(StalledTest, WaitForAKilledWorkerPointsAtMemory) {
  v1::Run run = TimedOutRun(900, [](double time) { return Doing{time < 0.2 ? 1.0 : 0}; });
  run.mutable_usage()->set_oom_kills(1);
  EXPECT_THAT(AdviceIds(run), ElementsAre("stalled", "more-memory"));
  EXPECT_THAT(Flowing(run), HasSubstr("waited for a process that was killed for lack of memory"));
}

TEST(StalledTest, SuspensionIsNoSilence) {
  v1::Run run = TimedOutRun(900, [](double time) { return time < 0.5 ? Doing{1, 80} : Doing(); });
  run.set_wall_seconds(run.wall_seconds() - 450);
  run.mutable_facts()->set_time_limit_seconds(450);
  EXPECT_FALSE(FindHang(run));
}

TEST(StalledTest, NothingIsClaimedIfANodeIsMissing) {
  v1::Run run = TimedOutRun(900, [](double /*time*/) { return Doing(); });
  *run.add_nodes() = FromText<v1::RunNode>("name: 'n2' status: NODE_STATUS_MISSING");
  EXPECT_THAT(Flowing(run), AllOf(Not(HasSubstr("hung")), Not(HasSubstr("never"))));
}

TEST(ProgressMergeTest, TheLatestNodeCounts) {
  v1::Progress total;
  AddProgress(FromText<v1::Progress>("last_cpu_time: 90 first_write_time: 5 last_write_time: 20 "
                                     "write_intervals: 8 longest_write_pause_seconds: 2"),
              total);
  AddProgress(FromText<v1::Progress>("last_cpu_time: 95"), total);
  EXPECT_EQ(total.ShortDebugString(),
            "last_cpu_time: 95 first_write_time: 5 last_write_time: 20 write_intervals: 8 "
            "longest_write_pause_seconds: 2");
}

v1::Run RunWithMemory(const std::function<double(double)>& gib_at) {
  SampleRun sample{.nodes = {{}}, .cpus = 1, .memory_gib = 4};
  for (int step = 1; step <= 400; ++step)
    sample.nodes[0].push_back({1.0 / 400, 1, gib_at(step / 400.0)});
  return sample.Build();
}

TEST(LeakTest, SteadyGrowthToTheEndIsALeakWithItsRate) {
  EXPECT_THAT(Flowing(RunWithMemory([](double time) { return 0.5 + 3 * time; })),
              testing::ContainsRegex("memory leak: its memory grew steadily by 25.. MiB a minute"));
}

TEST(LeakTest, GrowthUpToAnOomKillIsALeakThoughTheScriptGoesOn) {
  v1::Run run = RunWithMemory([](double time) { return time <= 0.5 ? 8 * time : 0.1; });
  EXPECT_THAT(AdviceIds(run), Not(Contains("memory-leak")));
  run.mutable_usage()->set_oom_kills(1);
  run.mutable_nodes(0)->mutable_usage()->set_oom_kills(1);
  run.mutable_nodes(0)->mutable_first_oom_kill()->set_kill_time(SampleRun::kStart + 3601);
  EXPECT_THAT(Flowing(run), HasSubstr("a minute until it ran out"));
}

TEST(LeakTest, PlateausStepsSawteethAndCreepAreNone) {
  for (const std::function<double(double)>& gib_at : std::vector<std::function<double(double)>>{
           [](double time) { return std::min(4 * time, 3.0); },
           [](double time) { return time < 0.9 ? 1 : 3; },
           [](double time) { return 30 * std::fmod(time, 0.1); },
           [](double time) { return 3 + 0.1 * time; }})
    EXPECT_THAT(AdviceIds(RunWithMemory(gib_at)), Not(Contains("memory-leak")));
}

// A job of 8 CPUs, with the mean numbers of threads that ran and that waited.
v1::Run RunThatWaited(double running, double waiting, const std::string& survey) {
  v1::Run run = SampleRun{.nodes = {{{1, running, 1}}}, .cpus = 8, .memory_gib = 2}.Build();
  run.mutable_nodes(0)->mutable_usage()->set_run_queue_seconds(waiting * run.wall_seconds());
  *run.mutable_nodes(0)->mutable_survey() = FromText<v1::Survey>("looks: 10 " + survey);
  return run;
}

TEST(CpusTakenTest, StarvedJobGetsNoGradeAndKeepsItsCpus) {
  for (const double share : {0.12, 0.6}) {
    for (const char* survey : {"busy_threads: 80", "busy_threads: 0"}) {
      const v1::Run run = RunThatWaited(8 * share, 8 - 8 * share, survey);
      EXPECT_THAT(AdviceIds(run), ElementsAre("cpus-taken"));
      EXPECT_EQ(Assess(run, {}).grade(), "");
      EXPECT_THAT(Flowing(run), HasSubstr(absl::StrCat("got only ", 100 * share, "% of the CPU")));
    }
  }
}

TEST(CpusTakenTest, WaitsOfTheJobsOwnMakingAreNotThatCase) {
  EXPECT_THAT(
      AdviceIds(RunThatWaited(8, 24, "busy_threads: 320 crowded_threads: 320 crowded_cpus: 80")),
      ElementsAre("oversubscribed"));
  EXPECT_THAT(
      AdviceIds(RunThatWaited(1, 7, "busy_threads: 80 crowded_threads: 80 crowded_cpus: 10")),
      ElementsAre("bad-pinning"));
  v1::Run quota = RunThatWaited(2, 6, "busy_threads: 80");
  quota.mutable_nodes(0)->mutable_usage()->set_cpu_throttled_seconds(5000);
  EXPECT_THAT(AdviceIds(quota), Not(Contains("cpus-taken")));
  v1::Run bursts = RunThatWaited(2, 5, "busy_threads: 0");
  AddPeak(v1::QUANTITY_CPU, SampleRun::kStart, SampleRun::kStart + 10, 8,
          *bursts.mutable_nodes(0)->mutable_timeline());
  EXPECT_THAT(AdviceIds(bursts), Not(Contains("cpus-taken")));
  EXPECT_EQ(Assess(RunThatWaited(7.5, 0.5, "busy_threads: 80"), {}).grade(), "A");
}

TEST(OversubscribedTest, OnlyThreadsAreToldToSetTheirNumber) {
  v1::Run run = RunThatWaited(8, 24, "busy_threads: 320 crowded_threads: 320 crowded_cpus: 80");
  *run.add_commands() = FromText<v1::Command>("name: 'fold' count: 2 cpu_seconds: 57000");
  EXPECT_TRUE(Assess(run, {}).advice(0).change().match_threads());
  run.mutable_commands(0)->set_count(32);
  EXPECT_FALSE(Assess(run, {}).advice(0).change().match_threads());
  EXPECT_THAT(Flowing(run), HasSubstr("32 busy processes shared 8 CPUs"));
}

TEST(OutcomeTest, NamesTheFailure) {
  const auto outcome = [](const std::string& facts) {
    return Outcome(FromText<v1::Run>("facts { state: JOB_STATE_" + facts + " }"));
  };
  EXPECT_EQ(outcome("FAILED exit_code: 139"), "failed with exit status 139 (segmentation fault)");
  EXPECT_EQ(outcome("FAILED exit_signal: 11"), "killed by signal 11 (segmentation fault)");
  EXPECT_EQ(outcome("FAILED exit_code: 127"), "failed with exit status 127 (command not found)");
  EXPECT_EQ(outcome("FAILED exit_code: 11"), "failed with exit status 11");
  EXPECT_EQ(outcome("FAILED exit_code: 255"), "failed with exit status 255");
  EXPECT_EQ(outcome("FAILED exit_signal: 40"), "killed by signal 40");
  EXPECT_EQ(outcome("CANCELLED exit_signal: 15"), "cancelled");
}

TEST(OutcomeTest, OutOfMemoryHasOneName) {
  for (const char* facts : {"OUT_OF_MEMORY", "OUT_OF_MEMORY exit_signal: 125", "COMPLETED", "ENDED",
                            "FAILED exit_code: 137", "FAILED exit_signal: 9"}) {
    EXPECT_EQ(Outcome(FromText<v1::Run>(
                  absl::StrCat("usage { oom_kills: 1 } facts { state: JOB_STATE_", facts, " }"))),
              "out of memory");
  }
}

TEST(EndingTextTest, SaysWhoCancelledTheJobAndWhenAndWhereItsOutputIs) {
  v1::Run run = SampleRun{.nodes = {{{1, 1, 1}}}, .state = v1::JOB_STATE_CANCELLED}.Build();
  run.mutable_facts()->MergeFrom(
      FromText<v1::Facts>(R"(user: 'ann' cancelled_by: 'bob' output_path: '/home/ann/\033.out')"));
  EXPECT_THAT(Flowing(run), AllOf(HasSubstr("The job was cancelled by bob."),
                                  HasSubstr("Output /home/ann/\\"), Not(HasSubstr("\033")),
                                  HasSubstr(FormatLocalTime(SampleRun::kStart + 7200).substr(11))));
}

TEST(NotesTest, WhatAUserCannotChangeIsOnlyInTheVerboseSummary) {
  const auto run = FromText<v1::Run>("provenance { commands: SOURCE_PROC }");
  EXPECT_THAT(Flowing(run), Not(HasSubstr("exit records")));
  EXPECT_THAT(Flowing(run, /*verbose=*/true), HasSubstr("exit records"));
}

TEST(NotesTest, AdviceGivesThePeakThatTheSummaryShows) {
  v1::Run run = SampleRun{.nodes = {{{1, 1, 4.0 / 1024}}}, .cpus = 1, .memory_gib = 64}.Build();
  run.mutable_usage()->set_memory_peak_upper_bytes(5 * kMiB);
  run.mutable_nodes(0)->mutable_usage()->set_memory_peak_upper_bytes(5 * kMiB);
  EXPECT_THAT(Flowing(run), AllOf(HasSubstr("peak 4.00 MiB of"), HasSubstr("used up to 4.00 MiB"),
                                  Not(HasSubstr("5.00 MiB"))));
}

}  // namespace
}  // namespace jobtop

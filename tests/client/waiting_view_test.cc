#include <gmock/gmock.h>

#include "client/screen/gauges.h"
#include "client/screen/layout.h"
#include "tests/client/pretend_job.h"
#include "tests/model/profiled_run.h"

namespace jobtop {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Makes every rank spend `share` of its time in MPI, except for `odd_rank`, which now spends none.
// If `has_lasted` is set, that has been so throughout the run.
PretendJob WaitingJob(int nodes, int cpus, double share, uint32_t odd_rank, bool has_lasted) {
  PretendJob job(nodes, cpus);
  for (PretendJob::Node& node : job.nodes) {
    std::vector<double> work;
    for (v1::Process& process : node.processes) {
      if (!process.has_rank()) continue;
      const bool is_odd = process.rank().number() == odd_rank;
      process.set_waiting_percent(is_odd ? 0 : share * process.cpu_percent());
      node.more_activity.set_mpi_percent(node.more_activity.mpi_percent() +
                                         process.waiting_percent());
      work.push_back(is_odd && has_lasted ? 1 : 1 - share);
    }
    const v1::RankWork& group = *node.more_of_part.add_rank_work() =
        RanksWorking(work, node.processes[0].rank().number(), 3000);
    v1::Usage& usage = *node.more_of_part.mutable_usage();
    usage.set_cpu_seconds(3000.0 * cpus);
    ProfileAll(usage);
    usage.set_mpi_seconds(group.mpi_seconds());
    AddTotal(v1::QUANTITY_WAITING, PretendJob::kStart + 600, PretendJob::kNow, group.mpi_seconds(),
             *node.more_of_part.mutable_timeline());
  }
  return job;
}

std::string FrameOf(const PretendJob& job, size_t width = 120) {
  return PlainText(job.Show(width, 24).lines);
}

TEST(WaitingViewTest, MetersTellWorkingFromWaitingWithoutColour) {
  const std::string frame = FrameOf(WaitingJob(2, 4, 0.8, 5, true), 80);
  EXPECT_THAT(frame, AllOf(HasSubstr("CPU  ■■■■□□□□□□□□□  99%  7.9 of 8 busy"),
                           ContainsRegex("Wait □□□□□□□□□····  69%  5.5 in MPI +___▄.* mean 58%"),
                           HasSubstr("n2  CPU ■■■□□□□□  99%"),
                           ContainsRegex("n2 +5 +101 R +99.0 +99 +0 .*straggler"),
                           ContainsRegex("n2 +6 +102 R +100.0 +20 +80 ")));
  EXPECT_THAT(FrameOf(WaitingJob(2, 4, 0.8, 5, true)), HasSubstr("4.0 busy  2.4 wait"));
  EXPECT_THAT(InAscii(frame), HasSubstr("CPU  ||||~~~~~~~~~  99%"));
}

TEST(WaitingViewTest, JobThatDoesNotWaitShowsNothingOfIt) {
  EXPECT_THAT(FrameOf(WaitingJob(2, 4, 0, 5, true)),
              AllOf(Not(HasSubstr("Wait ")), Not(HasSubstr("%WAIT")), HasSubstr("No warnings")));
}

TEST(WaitingViewTest, StragglerAmongTenThousandIsTheRankThatDoesNotWait) {
  PretendJob job = WaitingJob(100, 100, 0.95, 7105, false);
  EXPECT_THAT(FrameOf(job), AllOf(HasSubstr("! ranks wait for rank 7105 on n0072"),
                                  ContainsRegex("n0072 +0 +7105 +105 R .*straggler")));
}

TEST(WaitingViewTest, RankThatSeemsNotToWaitByChanceIsNoStraggler) {
  EXPECT_THAT(FrameOf(WaitingJob(4, 32, 0.6, 70, false)),
              AllOf(HasSubstr("No warnings"), HasSubstr("waits least")));
  EXPECT_THAT(FrameOf(WaitingJob(4, 32, 0.6, 70, true)), HasSubstr("ranks wait for rank 70 on n3"));
}

TEST(WaitingViewTest, WarningStaysWhateverRowsAreShown) {
  for (const char* keys : {"f", "t", "/job"}) {
    PretendJob job = WaitingJob(4, 32, 0.95, 96, true);
    job.Type(keys);
    EXPECT_THAT(FrameOf(job), HasSubstr("ranks wait for rank 96 on n4")) << keys;
  }
}

TEST(WaitingViewTest, RanksThatWaitForGpusWaitForNoRank) {
  PretendJob job = WaitingJob(2, 4, 0.95, 5, false);
  for (PretendJob::Node& node : job.nodes) {
    node.more_activity.set_gpu_wait_percent(node.more_activity.mpi_percent());
    node.more_activity.set_mpi_percent(0);
  }
  EXPECT_THAT(FrameOf(job), AllOf(HasSubstr("6.6 for GPUs"), HasSubstr("No warnings")));
}

}  // namespace
}  // namespace jobtop

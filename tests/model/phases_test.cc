#include "model/phases.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "model/pool.h"
#include "model/run_builder.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

// Plays a script to a table, in samples of at most 2 s.
class PhasedJob {
 public:
  // An empty name means that the job is idle.
  PhasedJob& Run(const std::string& command, double seconds, uint64_t memory_bytes = 0) {
    for (const double end = time_ + seconds; time_ < end;) {
      const double step = std::min(end - time_, std::max(2.0, seconds / 20));
      Stretch stretch{.start_time = time_, .end_time = time_ += step};
      if (!command.empty()) {
        stretch.cpu_seconds = step;
        stretch.uses = {{.command = command, .cpu_seconds = step, .memory_bytes = memory_bytes}};
      }
      table_.Append(stretch);
    }
    return *this;
  }

  PhasedJob& Loop(int rounds, const std::vector<std::string>& commands, double seconds) {
    for (int round = 0; round < rounds; ++round) {
      double length = seconds;
      for (const std::string& command : commands) Run(command, std::exchange(length, 0.9 * length));
    }
    return *this;
  }

  Phases Rows() const { return table_.Rows(); }
  Phases RowsOfNode() const { return table_.RowsOfNode(); }

 private:
  PhaseTable table_;
  double time_ = 0;
};

std::string Outline(const Phases& phases) {
  std::string text;
  for (const v1::Phase& phase : phases) {
    absl::StrAppendFormat(&text, "%s%.0f %s%s%s", text.empty() ? "" : ", ", phase.start_time(),
                          phase.cpu_command().empty() ? "-" : phase.cpu_command(),
                          phase.second_command().empty() ? "" : "+", phase.second_command());
  }
  return text;
}

TEST(PhasesTest, EachCommandHasItsPhaseAndItsOwnMemory) {
  const Phases phases =
      PhasedJob().Run("bwa", 600, 50).Run("gatk", 900, 90).Run("gzip", 60, 1).Rows();
  ASSERT_EQ(Outline(phases), "0 bwa, 600 gatk, 1500 gzip");
  EXPECT_EQ(phases[2].end_time(), 1560);
  EXPECT_EQ(phases[2].memory_command(), "gzip");
  EXPECT_EQ(phases[1].command_memory_bytes(), 90);
  EXPECT_EQ(phases[1].command_cpu_seconds(), 900);
}

TEST(PhasesTest, BriefInterruptionsLeaveOnePhaseThatKeepsTheirMemory) {
  const Phases phases =
      PhasedJob().Run("", 2).Run("solver", 3000, 5).Run("tar", 3, 70).Run("solver", 3000, 5).Rows();
  ASSERT_EQ(Outline(phases), "0 solver");
  EXPECT_EQ(phases[0].memory_command(), "tar");
  EXPECT_EQ(phases[0].cpu_seconds(), 6003);
}

TEST(PhasesTest, BriefWorkBeforeLongIdlenessStaysAPhase) {
  EXPECT_EQ(Outline(PhasedJob().Run("solver", 10).Run("", 86400).Rows()), "0 solver, 10 -");
}

TEST(PhasesTest, FewRoundsOfALoopAreListed) {
  EXPECT_EQ(PhasedJob().Loop(3, {"a", "b", "c"}, 100).Rows().size(), 9);
}

TEST(PhasesTest, LoopIsOnePhaseBetweenItsNeighbours) {
  for (const int rounds : {10, 20, 5000}) {
    const double seconds = 10'000.0 / rounds;
    EXPECT_EQ(
        Outline(
            PhasedJob().Run("wget", 500).Loop(rounds, {"a", "b"}, seconds).Run("tar", 500).Rows()),
        "0 wget, 500 a+b, 19500 tar")
        << rounds;
  }
}

TEST(PhasesTest, LongRunOfALoopsCommandIsNoTurnOfTheLoop) {
  EXPECT_EQ(
      Outline(PhasedJob().Run("a", 900).Run("b", 9).Loop(99, {"a", "b"}, 10).Run("a", 900).Rows()),
      "0 a, 900 a+b, 2790 a");
}

TEST(PhasesTest, TwoLoopsStayApart) {
  EXPECT_EQ(Outline(PhasedJob().Loop(4, {"a", "b"}, 100).Loop(500, {"c", "d"}, 10).Rows()),
            "0 a+b, 760 c+d");
}

TEST(PhasesTest, AnyHistoryStaysBoundedAndLosesNoTime) {
  std::mt19937 chance(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must be repeatable.
  for (int history = 0; history < 40; ++history) {
    PhasedJob job;
    double seconds = 0;
    double cpu_seconds = 0;
    const size_t names = 2 + chance() % 60;
    for (size_t count = chance() % 200 + 1; count > 0; --count) {
      const size_t name = chance() % names;
      const double length = std::pow(2, static_cast<double>(chance() % 12) - 2);
      job.Run(name == 0 ? "" : absl::StrCat("tool", name), length);
      seconds += length;
      cpu_seconds += name == 0 ? 0 : length;
    }
    const Phases phases = job.Rows();
    EXPECT_LE(phases.size(), PhaseTable::kMaxPhases);
    double time = 0;
    for (const v1::Phase& phase : phases) {
      EXPECT_EQ(phase.start_time(), std::exchange(time, phase.end_time()));
      EXPECT_LE(phase.command_cpu_seconds(), phase.cpu_seconds());
      cpu_seconds -= phase.cpu_seconds();
    }
    EXPECT_NEAR(time, seconds, 0.01);
    EXPECT_NEAR(cpu_seconds, 0, 0.1);
  }
}

TEST(PhasesTest, ImpossiblePhasesAreIgnored) {
  PhaseTable table;
  table.AddAlongside(FromText<v1::Part>("phases { start_time: 9 end_time: 1 } phases { end_time: "
                                        "nan } phases { end_time: 5 cpu_seconds: -1 }")
                         .phases());
  EXPECT_THAT(table.Rows(), testing::IsEmpty());
}

// The first node prepares, all nodes solve, and the first briefly packs the results.
class PhasesOfNodesTest : public testing::Test {
 protected:
  PhasesOfNodesTest() {
    for (int node = 0; node < 64; ++node) {
      const double lag = 0.05 * node;
      v1::NodeReport report;
      v1::Part& part = *report.add_parts()->mutable_part() = FromText<v1::Part>(
          "job_id: '7' uid: 1 sequence: 1 role: ROLE_MEMBER end_time: 1110 closed: true");
      *part.mutable_phases() = PhasedJob()
                                   .Run(node == 0 ? "mesh" : "", 100 + lag, 7)
                                   .Run("solver", 1000 - lag, 10)
                                   .Run(node == 0 ? "tar" : "", 10, 1)
                                   .RowsOfNode();
      part.mutable_usage()->set_cpu_seconds(node == 0 ? 1110 : 1000 - lag);
      part.set_node(absl::StrCat("n", node));
      facts_.add_hosts(part.node());
      answers_.push_back({.name = part.node(), .report = report});
    }
  }

  Phases OfRun() const { return RunBuilder(answers_).Build(facts_).phases(); }

  void ExpectTheJobsPhases() const {
    const Phases phases = OfRun();
    ASSERT_EQ(Outline(phases), "0 mesh, 100 solver, 1100 tar");
    EXPECT_EQ(phases[1].command_memory_bytes(), 640);
    EXPECT_NEAR(phases[1].cpu_seconds(), 63'899, 10);
    EXPECT_EQ(phases[2].memory_command(), "tar");
  }

  v1::Facts facts_ = FromText<v1::Facts>("job_id: '7' uid: 1 start_time: 0 wall_seconds: 1110");
  std::vector<NodeAnswer> answers_;
};

TEST_F(PhasesOfNodesTest, AddUp) { ExpectTheJobsPhases(); }

TEST_F(PhasesOfNodesTest, AddUpThroughPools) {
  PoolBuilder root("7", {});
  for (size_t first = 0; first < answers_.size(); first += 16) {
    PoolBuilder head("7", {});
    for (size_t i = first; i < first + 16; ++i) {
      head.TakeFrom(answers_[i].name, /*keeps_processes=*/false, *answers_[i].report);
      EXPECT_THAT(answers_[i].report->parts(0).part().phases(), testing::IsEmpty());
    }
    root.Add(head.Build());
  }
  Unpool(root.Build(), answers_);
  ExpectTheJobsPhases();
}

TEST_F(PhasesOfNodesTest, AreUnknownIfBusyNodesHaveNone) {
  ASSERT_FALSE(OfRun().empty());
  for (size_t i = 1; i < 20; ++i)
    answers_[i].report->mutable_parts(0)->mutable_part()->clear_phases();
  EXPECT_THAT(OfRun(), testing::IsEmpty());
}

}  // namespace
}  // namespace jobtop

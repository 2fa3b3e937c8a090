// When a whole run has stalled, and what its summary says of where it was.
#include "model/report/whereabouts.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "model/kept_stacks.h"
#include "model/pool.h"
#include "model/progress.h"
#include "model/run_builder.h"
#include "model/stall.h"
#include "model/timeline.h"
#include "tests/model/sample_run.h"
#include "tests/support/messages.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

// `calls` are innermost first, such as "MPI_Recv solve main" or "wait@threading.py".
v1::StackGroup MainThreadsIn(const std::string& calls, uint32_t count,
                             std::optional<uint32_t> first_rank = std::nullopt,
                             const std::string& command = "app") {
  v1::StackGroup group;
  group.set_count(count);
  group.set_main_threads(true);
  group.set_command(command);
  if (first_rank) {
    group.mutable_ranks()->add_firsts(*first_rank);
    group.mutable_ranks()->add_lasts(*first_rank + count - 1);
  }
  for (const absl::string_view call : absl::StrSplit(calls, ' ')) {
    const std::pair<std::string, std::string> names = absl::StrSplit(call, '@');
    v1::Frame& frame = *group.add_frames();
    frame.set_function(names.first);
    frame.set_file(names.second);
    frame.set_module(names.first.starts_with("H5") ? "libhdf5.so" : command);
    if (names.first.starts_with("MPI_")) frame.set_kind(v1::CODE_KIND_MPI);
    if (names.first == "read") frame.set_kind(v1::CODE_KIND_SYSTEM);
  }
  return group;
}

// A job whose CPUs were busy to its end, and which made no progress after 1,000 s.
v1::Run SpinningRun(const std::vector<v1::StackGroup>& groups,
                    v1::JobState state = v1::JOB_STATE_TIMEOUT) {
  v1::Run run =
      SampleRun{.nodes = {{{1, 128, 300}}}, .limit_seconds = 7200, .state = state}.Build();
  run.mutable_progress()->set_last_cpu_time(SampleRun::kStart + 7200);
  run.mutable_progress()->set_stalled_since_time(SampleRun::kStart + 1000);
  run.mutable_progress()->set_spins_in_stall(true);
  run.set_stacks_were_kept(true);
  v1::Stacks& stacks = *run.add_kept_stacks();
  stacks.set_reason(v1::STACK_REASON_HANG);
  stacks.mutable_groups()->Assign(groups.begin(), groups.end());
  return run;
}

std::string SentenceOn(const std::vector<v1::StackGroup>& groups, uint32_t tasks = 1) {
  v1::Run run = SpinningRun(groups);
  run.mutable_facts()->mutable_request()->set_tasks(tasks);
  const std::string text = FindWhereabouts(run).value_or(Whereabouts()).text;
  EXPECT_THAT(text, testing::StartsWith("Nothing happened after "));
  return text.substr(text.find(". ") + 2);
}

TEST(WhereaboutsTest, EachShapeOfHangHasItsSentence) {
  const v1::StackGroup reader = MainThreadsIn("read H5Fopen read_restart main", 1, 17);
  const v1::StackGroup waiters = MainThreadsIn("MPI_Allreduce exchange_halo main", 255, 18);
  EXPECT_EQ(SentenceOn({reader, waiters, MainThreadsIn("wait4 main", 256, 17, "bash")}),
            "Rank 17 was in read_restart; the other 255 waited for it in MPI_Allreduce.");
  EXPECT_EQ(SentenceOn({reader, waiters}, 512),
            "Rank 17 was in read_restart; 255 others waited for it in MPI_Allreduce.");
  EXPECT_EQ(SentenceOn({waiters}), "All 255 ranks waited in MPI_Allreduce.");
  EXPECT_EQ(SentenceOn({MainThreadsIn("MPI_Recv main", 1, 0), waiters}),
            "All 256 ranks waited in MPI: rank 0 in MPI_Recv and 255 ranks in MPI_Allreduce.");
  EXPECT_EQ(SentenceOn({MainThreadsIn("a", 1, 0), MainThreadsIn("b", 1, 1),
                        MainThreadsIn("c", 2, 2), MainThreadsIn("d", 9, 4)}),
            "Rank 0 was in a, rank 1 in b, 9 ranks in d and 2 more elsewhere.");
  EXPECT_EQ(SentenceOn({MainThreadsIn("read load main", 1)}), "A process of app was in load.");
  // A pool under srun has its task's rank in every process.
  EXPECT_EQ(SentenceOn(
                {MainThreadsIn("wait@threading.py map@pool.py fit@fit.py", 1, 0, "python3"),
                 MainThreadsIn("get@queues.py _bootstrap@process.py fit@fit.py", 4, 0, "python3")}),
            "A process of python3 was in fit and 4 processes of python3 in Python's "
            "multiprocessing.");
}

TEST(WhereaboutsTest, OddRankIsNamedThoughItHasAChildOrNoStack) {
  v1::StackGroup odd = MainThreadsIn("save main", 1, 17);
  const v1::StackGroup waiters = MainThreadsIn("MPI_Barrier main", 255, 18);
  EXPECT_EQ(SentenceOn({odd, MainThreadsIn("read copy", 1, 17, "cp"), waiters}),
            "Rank 17 was in save; the other 255 waited for it in MPI_Barrier.");
  odd.clear_frames();
  EXPECT_EQ(SentenceOn({odd, waiters}),
            "Rank 17 was in an unknown place; the other 255 waited for it in MPI_Barrier.");
}

TEST(WhereaboutsTest, IdleJobThatHasJustWokenIsNoDeadlock) {
  v1::Run run = SpinningRun({}, v1::JOB_STATE_RUNNING);
  run.mutable_progress()->clear_spins_in_stall();
  EXPECT_FALSE(FindStall(run).has_value());
}

TEST(WhereaboutsTest, NamesTheThreadsForWhichTheMainThreadWaits) {
  const auto waiting_in = [](const std::string& calls, bool is_main) {
    v1::StackGroup group = MainThreadsIn(calls, 1);
    group.mutable_frames(0)->set_kind(v1::CODE_KIND_SYSTEM);
    group.set_main_threads(is_main);
    return group;
  };
  const v1::StackGroup worker = waiting_in("pthread_mutex_lock std::mutex::lock deposit", false);
  EXPECT_THAT(SentenceOn({waiting_in("futex std::thread::join main", true), worker}),
              testing::EndsWith("A thread of app was in deposit."));
  EXPECT_THAT(SentenceOn({waiting_in("pthread_mutex_lock withdraw main", true), worker}),
              testing::EndsWith("in deposit and a process of app in withdraw."));
  EXPECT_THAT(SentenceOn({waiting_in("read load main", true), worker}),
              testing::EndsWith("A process of app was in load."));
}

// A job that has been idle since its 1,000th second.
v1::Run QuietRun(v1::JobState state) {
  v1::Run run = SampleRun{.nodes = {{{1, 0, 300}}}, .limit_seconds = 7200, .state = state}.Build();
  run.mutable_progress()->set_last_cpu_time(SampleRun::kStart + 1000);
  run.mutable_progress()->set_stalled_since_time(SampleRun::kStart + 1000);
  return run;
}

TEST(WhereaboutsTest, IdleJobThatEndsByItselfHasWoken) {
  EXPECT_TRUE(FindStall(QuietRun(v1::JOB_STATE_TIMEOUT)).has_value());
  EXPECT_FALSE(FindStall(QuietRun(v1::JOB_STATE_FAILED)).has_value());
  v1::Run killed = QuietRun(v1::JOB_STATE_OUT_OF_MEMORY);
  v1::OomKill& kill = *killed.mutable_nodes(0)->mutable_first_oom_kill();
  kill.set_kill_time(SampleRun::kStart + 1000);
  EXPECT_TRUE(FindHang(killed).has_value());
  kill.set_kill_time(SampleRun::kStart + 7199);
  EXPECT_FALSE(FindHang(killed).has_value());
}

TEST(WhereaboutsTest, QuietJobWhoseStacksChangeHasNotHung) {
  v1::Run run = QuietRun(v1::JOB_STATE_TIMEOUT);
  run.mutable_progress()->clear_stalled_since_time();
  AddTotal(v1::QUANTITY_WRITE, SampleRun::kStart, SampleRun::kStart + 1, 1,
           *run.mutable_timeline());
  EXPECT_TRUE(FindHang(run).has_value());
  run.mutable_progress()->set_last_move_time(SampleRun::kStart + 6000);
  EXPECT_FALSE(FindHang(run).has_value());
}

TEST(WhereaboutsTest, DeadlockGetsNeitherMoreTimeNorAGrade) {
  for (const v1::JobState state : {v1::JOB_STATE_TIMEOUT, v1::JOB_STATE_RUNNING}) {
    const v1::Assessment assessment = Assess(SpinningRun({}, state), {});
    EXPECT_EQ(assessment.grade(), "");
    ASSERT_EQ(assessment.advice_size(), 1);
    EXPECT_EQ(assessment.advice(0).id(), "stalled");
  }
  EXPECT_FALSE(FindWhereabouts(SpinningRun({}, v1::JOB_STATE_COMPLETED)));
}

TEST(WhereaboutsTest, NamesCannotControlATerminal) {
  const v1::Run run = SpinningRun({MainThreadsIn("\x1b[2Jsolve", 2, 0)});
  EXPECT_THAT(
      SummaryText({.runs = {{.run = run}}}, {}),
      testing::AllOf(testing::HasSubstr("solve"), testing::Not(testing::HasSubstr("\x1b"))));
}

// Each of `parts` is on a node of its own, from the time 1000 to the time 2000.
std::vector<NodeAnswer> AnswersWithParts(const std::vector<std::string>& parts) {
  std::vector<NodeAnswer> answers;
  for (const std::string& text : parts) {
    v1::NodeReport report;
    v1::Part& part = *report.add_parts()->mutable_part();
    part = FromText<v1::Part>(
        "scheduler: 'slurm' job_id: '7' uid: 1 start_time: 1000 end_time: 2000 role: ROLE_MEMBER "
        "progress {}");
    part.MergeFrom(FromText<v1::Part>(text));
    part.set_sequence(answers.size() + 1);
    part.set_node(absl::StrCat("n", answers.size()));
    answers.push_back({.name = part.node(), .report = report});
  }
  return answers;
}

std::optional<double> StallOfParts(const std::vector<std::string>& parts) {
  const std::vector<NodeAnswer> answers = AnswersWithParts(parts);
  const std::optional<Stall> stall = FindStall(RunBuilder(answers).Infer().at(0));
  return stall ? std::optional(stall->time) : std::nullopt;
}

TEST(RunStallTest, JobHasStalledOnlyIfAllItsNodesHave) {
  const std::string stuck = "role: ROLE_LEADER progress { stalled_since_time: 1200 }";
  const std::string empty = "progress { stalled_since_time: 1000 }";
  EXPECT_EQ(StallOfParts({stuck, "progress { stalled_since_time: 1500 }"}), 1500);
  EXPECT_EQ(StallOfParts({stuck, empty}), 1200);
  EXPECT_EQ(StallOfParts({stuck, "role: ROLE_VISITOR closed: true end_time: 1100"}), 1200);
  EXPECT_EQ(StallOfParts({stuck, ""}), std::nullopt);
  EXPECT_EQ(StallOfParts({stuck, "closed: true"}), std::nullopt);
  EXPECT_EQ(StallOfParts({empty, empty}), std::nullopt);
}

TEST(RunStallTest, StacksOfAGuessedLimitAreLeftOut) {
  const auto kept_at = [](int time) {
    return absl::StrCat("stacks_were_kept: true kept_stacks { reason: STACK_REASON_TIME_LIMIT ",
                        "take_time: ", time, " groups { count: 1 node_count: 1 } }");
  };
  const std::vector<NodeAnswer> answers =
      AnswersWithParts({kept_at(1540), kept_at(1970), kept_at(1540), kept_at(1972)});
  v1::Run run = RunBuilder(answers).Infer().at(0);
  run.mutable_facts()->set_time_limit_seconds(1000);
  FillKeptStacks(answers, run);
  EXPECT_EQ(run.kept_stacks(0).groups(0).count(), 2);

  run.mutable_facts()->set_time_limit_seconds(86400);
  FillKeptStacks(answers, run);
  EXPECT_TRUE(run.kept_stacks().empty());
  EXPECT_FALSE(run.stacks_were_kept());
}

TEST(RunStallTest, PooledStacksEqualThoseOfWholeReports) {
  const std::string kept =
      "progress { stalled_since_time: 1200 } stacks_were_kept: true "
      "kept_stacks { reason: STACK_REASON_HANG groups { count: 2 node_count: 1 } } "
      "kept_stacks { reason: STACK_REASON_TIME_LIMIT groups { count: 1 node_count: 1 } }";
  std::vector<NodeAnswer> answers = AnswersWithParts({kept, kept, kept});
  v1::Run whole = RunBuilder(answers).Infer().at(0);
  v1::Run pooled = whole;
  FillKeptStacks(answers, whole);
  PoolBuilder top("7", {});
  for (NodeAnswer& answer : answers) {
    PoolBuilder branch("7", {});
    branch.TakeFrom(answer.name, /*keeps_processes=*/false, *answer.report);
    EXPECT_TRUE(answer.report->parts(0).part().kept_stacks().empty());
    top.Add(branch.Build());
  }
  Unpool(top.Build(), answers);
  FillKeptStacks(answers, pooled);
  EXPECT_EQ(whole.kept_stacks(0).groups(0).count(), 6);
  EXPECT_EQ(pooled.SerializeAsString(), whole.SerializeAsString());

  pooled.clear_progress();
  FillKeptStacks(answers, pooled);
  EXPECT_EQ(FindKeptStacks(pooled, v1::STACK_REASON_HANG), nullptr);
  EXPECT_NE(FindKeptStacks(pooled, v1::STACK_REASON_TIME_LIMIT), nullptr);
}

}  // namespace
}  // namespace jobtop

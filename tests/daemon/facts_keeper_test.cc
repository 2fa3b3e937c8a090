#include "daemon/queries/facts_keeper.h"

#include <gmock/gmock.h>

#include <future>

#include "absl/strings/str_cat.h"
#include "tests/support/fake_clock.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

// A scheduler that gives every job the state that the test has set, and logs when it is asked.
class ScriptedScheduler final : public Scheduler {
 public:
  struct Script {
    absl::Mutex mutex;
    absl::StatusOr<v1::JobState> state ABSL_GUARDED_BY(mutex) = v1::JOB_STATE_RUNNING;
    bool responds ABSL_GUARDED_BY(mutex) = true;
    std::vector<double> query_seconds ABSL_GUARDED_BY(mutex);  // Since the test began.
  };

  ScriptedScheduler(std::shared_ptr<Script> script, const Clock& clock)
      : script_(std::move(script)), clock_(clock), start_(clock.Now()) {}

  absl::StatusOr<std::vector<v1::Facts>> FindJob(const JobReference& job) const override {
    const absl::MutexLock lock(&script_->mutex);
    script_->query_seconds.push_back(clock_.Uptime() - start_.uptime);
    script_->mutex.AwaitWithTimeout(absl::Condition(&script_->responds), kTestPatience);
    if (!script_->state.ok()) return script_->state.status();
    v1::Facts facts;
    facts.set_job_id(job.id);
    facts.set_state(*script_->state);
    facts.set_start_time(start_.wall);
    facts.add_hosts("n1");
    return std::vector{facts};
  }

  std::string name() const override { return "slurm"; }
  std::string title() const override { return "Slurm"; }
  std::optional<std::string> FindCommand() const override { return "squeue"; }
  bool IsConfigured() const override { return true; }
  std::optional<JobReference> ParseJobId(absl::string_view /*typed*/) const override { return {}; }
  absl::Status AddDetails(v1::Facts& /*facts*/) const override { return absl::OkStatus(); }
  std::optional<OwnJob> FindOwnJob() const override { return {}; }
  std::vector<std::string> Directives(const v1::Facts& /*facts*/, const v1::Change& /*change*/,
                                      const v1::Change& /*all*/) const override {
    return {};
  }
  absl::StatusOr<std::vector<v1::Facts>> ListJobs(std::optional<uid_t> /*uid*/) const override {
    ADD_FAILURE() << "a node must never list all jobs";
    return absl::UnimplementedError("");
  }
  bool HasNode(const std::string& /*name*/) const override { return true; }
  absl::StatusOr<std::vector<SchedulerHost>> ListHosts() const override {
    return absl::UnimplementedError("");
  }
  std::vector<v1::Diagnosis> Diagnose() const override { return {}; }
  std::vector<v1::Diagnosis> DiagnoseNode(const std::string& /*host*/) const override { return {}; }

 private:
  const std::shared_ptr<Script> script_;
  const Clock& clock_;
  const Instant start_;
};

// All jobs start when the test does. scheduler.query_interval is its default, a minute.
class FactsKeeperTest : public testing::Test {
 protected:
  using Priority = FactsKeeper::Priority;

  FactsKeeperTest() {
    std::vector<std::unique_ptr<Scheduler>> schedulers;
    schedulers.push_back(std::make_unique<ScriptedScheduler>(script_, clock_));
    cluster_.Set(std::make_shared<Cluster>(Config(), std::move(schedulers), *CallSeal::Create({}),
                                           std::vector<NodeAddress>()));
    keeper_.emplace(cluster_, history_, "n1", clock_);
  }

  v1::Part Part(int job, const std::string& text) const {
    auto part = FromText<v1::Part>("scheduler: 'slurm' " + text);
    part.set_job_id(absl::StrCat(job));
    part.set_sequence(job);
    part.set_start_time(start_time_);
    part.set_end_time(clock_.Now().wall);
    return part;
  }
  v1::Part Running(int job) const { return Part(job, "role: ROLE_LEADER"); }
  v1::Part Ended(int job) const { return Part(job, "role: ROLE_LEADER closed: true"); }

  // Moves the clock a second at a time, and lets the keeper finish its work before each step.
  void Pass(int seconds) {
    ASSERT_TRUE(clock_.Settle());
    for (int i = 0; i < seconds; ++i) {
      clock_.Advance(1);
      ASSERT_TRUE(clock_.Settle());
    }
  }

  void Answer(absl::StatusOr<v1::JobState> state, bool responds = true) {
    const absl::MutexLock lock(&script_->mutex);
    script_->state = std::move(state);
    script_->responds = responds;
  }

  std::vector<double> QuerySeconds() const {
    const absl::MutexLock lock(&script_->mutex);
    return script_->query_seconds;
  }

  std::vector<v1::JobState> StoredStates(int job) {
    std::vector<v1::JobState> states;
    for (const v1::Facts& facts : history_.FactsOf(absl::StrCat(job)))
      states.push_back(facts.state());
    return states;
  }

  FakeClock clock_;
  const double start_time_ = clock_.Now().wall;
  const std::shared_ptr<ScriptedScheduler::Script> script_ =
      std::make_shared<ScriptedScheduler::Script>();
  Current<const Cluster> cluster_{nullptr};
  History history_{{}, clock_.Now()};
  std::optional<FactsKeeper> keeper_;
};

TEST_F(FactsKeeperTest, AJobCostsOneQueryWhileItRunsAndOneAfterItsEnd) {
  keeper_->Observe(Running(1));
  Pass(200);
  EXPECT_THAT(QuerySeconds(), testing::ElementsAre(30));
  EXPECT_THAT(StoredStates(1), testing::IsEmpty());

  Answer(v1::JOB_STATE_COMPLETED);
  keeper_->Observe(Ended(1));
  Pass(100);
  EXPECT_THAT(QuerySeconds(), testing::ElementsAre(30, 202));
  EXPECT_THAT(StoredStates(1), testing::ElementsAre(v1::JOB_STATE_COMPLETED));
}

TEST_F(FactsKeeperTest, OnlyTheFirstNodeAsks) {
  const std::string member = "role: ROLE_MEMBER claims { first_host: 'n2' }";
  keeper_->Observe(Part(1, member));
  Pass(60);
  keeper_->Observe(Part(1, member + " closed: true"));
  Pass(60);
  EXPECT_THAT(QuerySeconds(), testing::IsEmpty());
}

TEST_F(FactsKeeperTest, AFloodOfBriefJobsCostsOneQueryAMinuteAndLeavesSomeForCallers) {
  Answer(v1::JOB_STATE_COMPLETED);
  for (int job = 1; job <= 100; ++job) keeper_->Observe(Ended(job));
  Pass(130);
  EXPECT_THAT(QuerySeconds(), testing::ElementsAre(2, 62, 122));
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(keeper_->TrySpendQuery());
  EXPECT_FALSE(keeper_->TrySpendQuery());
}

TEST_F(FactsKeeperTest, FailuresAreRetriedEverMoreSlowlyUntilTheJobExpires) {
  Answer(absl::UnavailableError("the controller is down"));
  Pass(40);
  keeper_->Observe(Ended(1));
  Pass(600);
  // The pauses are 8, 32 and 128 s, and then the longest, 200 s.
  EXPECT_THAT(QuerySeconds(), testing::ElementsAre(42, 50, 82, 210, 410, 610));
  EXPECT_EQ(keeper_->RecentFailure().message(), "the controller is down");

  clock_.Advance(600);
  Pass(0);
  EXPECT_EQ(QuerySeconds().size(), 6);
  EXPECT_TRUE(keeper_->RecentFailure().ok());
}

TEST_F(FactsKeeperTest, AJobThatIsStillCompletingIsStoredAtOnceAndAskedAboutAgain) {
  Answer(v1::JOB_STATE_COMPLETING);
  Pass(40);
  keeper_->Observe(Ended(1));
  Pass(2);
  EXPECT_THAT(StoredStates(1), testing::ElementsAre(v1::JOB_STATE_ENDED));
  Answer(v1::JOB_STATE_TIMEOUT);
  Pass(8);
  EXPECT_THAT(StoredStates(1), testing::ElementsAre(v1::JOB_STATE_ENDED, v1::JOB_STATE_TIMEOUT));
}

TEST_F(FactsKeeperTest, CallersShareTheBudgetButGradingHasItsOwnQueries) {
  for (int i = 0; i < FactsKeeper::kBurstOfQueries; ++i)
    EXPECT_TRUE(keeper_->FactsOf(Running(1), Priority::kIfAffordable).status.ok());
  Pass(10);
  const FactsKeeper::Answer refused = keeper_->FactsOf(Running(1), Priority::kIfAffordable);
  EXPECT_TRUE(absl::IsResourceExhausted(refused.status));
  EXPECT_EQ(refused.facts.value_or(v1::Facts()).wall_seconds(), 10) << "the earlier answer, aged";
  EXPECT_TRUE(keeper_->FactsOf(Running(1), Priority::kCached).status.ok());
  EXPECT_EQ(QuerySeconds().size(), 4);

  for (const bool is_allowed : {true, true, false})
    EXPECT_EQ(keeper_->FactsOf(Running(1), Priority::kGrading).status.ok(), is_allowed);
  Pass(50);
  EXPECT_TRUE(keeper_->FactsOf(Running(1), Priority::kIfAffordable).status.ok());
}

TEST_F(FactsKeeperTest, ACallerGivesUpOnASchedulerThatHangs) {
  Answer(v1::JOB_STATE_RUNNING, /*responds=*/false);
  auto call = std::async([this] { return keeper_->FactsOf(Running(1), Priority::kGrading); });
  {
    const absl::MutexLock lock(&script_->mutex);
    const auto was_asked = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(script_->mutex) {
      return !script_->query_seconds.empty();
    };
    EXPECT_TRUE(script_->mutex.AwaitWithTimeout(absl::Condition(&was_asked), kTestPatience));
  }
  clock_.Advance(1.25);
  EXPECT_TRUE(clock_.Settle(/*threads=*/2)) << "the caller still waits";
  clock_.Advance(0.25);
  EXPECT_TRUE(absl::IsDeadlineExceeded(call.get().status));
  Answer(v1::JOB_STATE_RUNNING);
}

TEST_F(FactsKeeperTest, StoppingStoresWhatIsKnownOfAJobThatHasJustEnded) {
  keeper_->Observe(Running(1));
  Pass(40);
  keeper_->Observe(Ended(1));
  keeper_.reset();
  EXPECT_THAT(StoredStates(1), testing::ElementsAre(v1::JOB_STATE_ENDED));
}

}  // namespace
}  // namespace jobtop

#include "schedulers/registry/registry.h"
#include "tests/archive/archive_fixture.h"

namespace jobtop {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

MaxAge ArchiveAge(const std::string& value) {
  const absl::StatusOr<Config> config =
      ParseConfig("[archive]\nmax_age = " + value, "jobtop.toml", CheckSchedulerName);
  EXPECT_TRUE(config.ok()) << config.status();
  return config.value_or(Config()).archive.max_age;
}

TEST_P(ArchiveTest, RunsAreKeptForGoodByDefault) {
  PushPart(1, /*closed=*/true);
  Pass(3650 * kDay);
  EXPECT_THAT(FinishedJobs(), ElementsAre("1"));
}

TEST_P(ArchiveTest, RunsExpireAtTheConfiguredAgeAndThatIsLogged) {
  config_.archive.max_age = ArchiveAge("'30d'");
  archive_->Configure(config_);
  Push(WithFacts(PushOf(1), {"n1"}));
  Pass(29 * kDay);
  PushPart(2, /*closed=*/true);
  EXPECT_THAT(FinishedJobs(), ElementsAre("1", "2"));
  EXPECT_THAT(Log(), testing::Not(HasSubstr("delet")));
  Pass(3 * kDay);
  EXPECT_THAT(FinishedJobs(), ElementsAre("2"));
  EXPECT_THAT(Log(), HasSubstr("archive.max_age is 30 days"));
  EXPECT_THAT(Log(), HasSubstr("deleted 1 run and 2 records"));
  EXPECT_EQ(Sql("SELECT count(*) FROM parts"), 1);
  EXPECT_EQ(Complaints(), "");
}

TEST_P(ArchiveTest, ExpiryTakesManyStepsAndLeavesNothingOld) {
  v1::PushRequest push = FromText<v1::PushRequest>("node { name: 'n1' }");
  for (int job = 1; job <= 2100; ++job) {
    v1::Part& part = *push.add_parts() = PushOf(job).parts(0);
    part.set_end_time(part.end_time() + job / 300.0);
  }
  Push(push);
  Pass(100 * kDay);
  config_.archive.max_age = ArchiveAge("'30d'");
  archive_->Configure(config_);
  Pass(10);
  EXPECT_THAT(Log(), HasSubstr("deleted 2100 runs and 2100 records"));
  if (GetParam() == "postgres") {
    EXPECT_EQ(Sql("SELECT count(*) FROM pg_inherits"), 0);
  }
  PushPart(1, /*closed=*/true);
  EXPECT_THAT(FinishedJobs(), ElementsAre("1"));
}

TEST_P(ArchiveTest, APartThatEndedEarlyLivesAsLongAsItsRun) {
  config_.archive.max_age = ArchiveAge("'30d'");
  archive_->Configure(config_);
  Push(PushOf(1, "n2"));
  Pass(10 * kDay);
  Push(WithFacts(PushOf(1), {"n1", "n2"}));
  Pass(25 * kDay);
  EXPECT_EQ(List()->runs(0).usage().cpu_seconds(), 100);
}

TEST_P(ArchiveTest, AnAgeThatIsASlipDeletesNothing) {
  PushPart(1, /*closed=*/true);
  for (const std::string age : {"730", "'730'", "'24m'", "'12h'"}) {
    config_.archive.max_age = ArchiveAge(age);
    Restart();
    Pass(5 * kDay);
    EXPECT_THAT(FinishedJobs(), ElementsAre("1")) << age;
    const std::string warning =
        "archive.max_age " + config_.archive.max_age.slip + ", so no job is deleted";
    EXPECT_THAT(Log(), HasSubstr(warning));
    EXPECT_THAT(Complaints(), HasSubstr(warning));
  }
}

TEST_P(ArchiveTest, AClockThreeYearsAheadDeletesNothing) {
  config_.archive.max_age = ArchiveAge("'730d'");
  archive_->Configure(config_);
  PushPart(1, /*closed=*/true);
  Pass(kDay);
  clock_.StepWall(1095 * kDay);
  Pass(kDay);
  EXPECT_THAT(FinishedJobs(), ElementsAre("1"));
  EXPECT_THAT(Complaints(), HasSubstr("its clock has jumped ahead"));

  archive_.reset();
  clock_.StepWall(1095 * kDay);
  Restart();
  Pass(kDay);
  EXPECT_THAT(FinishedJobs(), ElementsAre("1"));

  clock_.StepWall(-2190 * kDay);
  Pass(kDay);
  EXPECT_EQ(Complaints(), "");
  Pass(730 * kDay);
  EXPECT_THAT(FinishedJobs(), IsEmpty());
}

}  // namespace
}  // namespace jobtop

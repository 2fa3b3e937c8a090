#include "daemon/archive/copy_command.h"
#include "tests/archive/archive_fixture.h"

namespace jobtop {
namespace {

class ArchiveCopyTest : public ArchiveTest {};
INSTANTIATE_TEST_SUITE_P(From, ArchiveCopyTest, testing::Values("sqlite"));

TEST_P(ArchiveCopyTest, ASecondCopyBringsWhatHasHappenedSinceTheFirst) {
  Config::Archive target = config_.archive;
  target.database = TestServer::NewDatabase();
  PushPart(1, /*closed=*/false);
  v1::PushRequest second = WithFacts(PushOf(2), {"n1"});
  second.mutable_facts(0)->set_state(v1::JOB_STATE_ENDED);
  Push(second);
  Pass(10);
  archive_.reset();
  ASSERT_EQ(CopyArchiveToDatabase(target), absl::OkStatus());

  Restart();
  PushPart(1, /*closed=*/true);
  second.mutable_facts(0)->set_state(v1::JOB_STATE_TIMEOUT);
  Push(second);
  Pass(10);
  const v1::ListRunsResponse expected = *List();
  ASSERT_EQ(expected.runs_size(), 2);
  archive_.reset();
  ASSERT_EQ(CopyArchiveToDatabase(target), absl::OkStatus());

  config_.archive = target;
  Restart();
  EXPECT_EQ(List()->DebugString(), expected.DebugString());
  EXPECT_EQ(Usage("query { list_jobs: true }").report().jobs(0).state(), v1::JOB_STATE_TIMEOUT);
}

}  // namespace
}  // namespace jobtop

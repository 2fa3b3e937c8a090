#include "daemon/queries/part_queries.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

class PartQueriesTest : public testing::Test {
 protected:
  // Once LiveParts is closed, queries do not wait for a sampler.
  PartQueriesTest() { live_parts_.Close(); }

  void AddClosed(const std::string& text) {
    auto part = FromText<v1::Part>("closed: true " + text);
    part.set_sequence(++sequence_);
    history_.AddClosed(std::make_shared<PartRecord>(PartRecord{.part = part}));
  }

  absl::StatusOr<v1::GetPartsResponse> Get(uid_t caller, const std::string& selector) {
    return queries_.Get(caller, FromText<v1::GetPartsRequest>("jobs {" + selector + "}"));
  }

  LiveParts live_parts_;
  History history_{{}, {.wall = 100}};
  Access access_{{0}, {}};
  CallBudget budget_;
  PartQueries queries_{live_parts_, history_, access_, budget_, "n1"};
  uint64_t sequence_ = 0;
};

TEST_F(PartQueriesTest, PartWithoutAnOwnerIsForRootAlone) {
  AddClosed("job_id: '7' steps { name: '0' }");
  EXPECT_EQ(Get(0, "job_ids: '7'")->report().parts_size(), 1);
  const v1::NodeReport report = Get(1000, "job_ids: '7'")->report();
  EXPECT_EQ(report.parts_size(), 0);
  EXPECT_TRUE(report.unattributed());
}

TEST_F(PartQueriesTest, NamingAnotherOwnerIsRefusedEvenWithNoParts) {
  EXPECT_TRUE(absl::IsPermissionDenied(Get(1000, "job_ids: '7' uid: 2000").status()));
  EXPECT_TRUE(Get(1000, "job_ids: '7' uid: 1000").ok());
  EXPECT_TRUE(absl::IsInvalidArgument(Get(1000, "").status()));
}

TEST_F(PartQueriesTest, ListsInPages) {
  for (int i = 0; i < 3; ++i) AddClosed(absl::StrCat("uid: 1000 job_id: '", i, "'"));
  AddClosed("uid: 2000 job_id: '9'");
  auto request = FromText<v1::ListPartsRequest>("include_closed: true page_size: 2");
  EXPECT_TRUE(queries_.List(1000, request)->more());
  request.set_after_sequence(2);
  const v1::ListPartsResponse last = *queries_.List(1000, request);
  EXPECT_FALSE(last.more());
  ASSERT_EQ(last.report().parts_size(), 1);
  EXPECT_EQ(last.report().parts(0).part().job_id(), "2");
}

TEST_F(PartQueriesTest, ForgettingAPartMovesTheTimeSinceWhichAllAreKept) {
  AddClosed("uid: 0 job_id: '1' end_time: 500");
  const std::string large = absl::StrCat("claims { name: '", std::string(kMiB, 'x'), "' }");
  for (int i = 0; i < 9; ++i) AddClosed(large);
  const v1::NodeReport report = Get(0, "job_ids: '1'")->report();
  EXPECT_EQ(report.parts_size(), 0);
  EXPECT_EQ(report.node().complete_since_time(), 500);
}

}  // namespace
}  // namespace jobtop

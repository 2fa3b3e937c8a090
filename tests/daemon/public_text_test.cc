#include "daemon/archive/public_text.h"

#include <gmock/gmock.h>

#include "tests/support/lab_records.h"

namespace jobtop {
namespace {

TEST(PublicTextTest, RealRecordsLoseNothing) {
  v1::PushRequest push = LabRecords();
  ASSERT_GT(push.parts_size(), 0);
  KeepOnlyPublicText(push);
  EXPECT_EQ(push.SerializeAsString(), LabRecords().SerializeAsString());
}

TEST(PublicTextTest, TextThatIsNotListedGoesAndFiguresStay) {
  v1::PartView view;
  view.mutable_part()->set_job_id("7");
  v1::Process& process = *view.add_processes();
  process.set_pid(42);
  process.set_command("mysql --password=hunter2");
  KeepOnlyPublicText(view);
  EXPECT_THAT(view.SerializeAsString(), testing::Not(testing::HasSubstr("hunter2")));
  EXPECT_EQ(view.processes(0).pid(), 42);
  EXPECT_EQ(view.part().job_id(), "7");
}

TEST(PublicTextTest, KeptStacksGoAltogether) {
  v1::Part part;
  part.add_kept_stacks()->add_groups()->add_frames()->set_function("read_restart");
  KeepOnlyPublicText(part);
  EXPECT_EQ(part.ByteSizeLong(), 0);
}

TEST(PublicTextTest, FieldsOfALaterVersionGo) {
  v1::PushRequest push;
  // This is field 2047, with seven bytes.
  ASSERT_TRUE(push.add_parts()->ParseFromString("\xfa\x7f\x07hunter2"));
  ASSERT_THAT(push.SerializeAsString(), testing::HasSubstr("hunter2"));
  KeepOnlyPublicText(push);
  EXPECT_THAT(push.SerializeAsString(), testing::Not(testing::HasSubstr("hunter2")));
  EXPECT_EQ(push.parts_size(), 1);
}

}  // namespace
}  // namespace jobtop

// These tests go through every value of an enum and every field of a message, so they fail when the
// API gains one for which the model has no rule.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

#include "model/job_states.h"
#include "model/part_roles.h"

namespace jobtop {
namespace {

template <typename Enum>
std::vector<Enum> AllValuesOf() {
  const google::protobuf::EnumDescriptor& type = *google::protobuf::GetEnumDescriptor<Enum>();
  std::vector<Enum> values;
  values.reserve(type.value_count());
  for (int i = 0; i < type.value_count(); ++i)
    values.push_back(static_cast<Enum>(type.value(i)->number()));
  return values;
}

template <typename Enum>
std::vector<Enum> ValuesFor(bool (*holds)(Enum), bool answer) {
  std::vector<Enum> values = AllValuesOf<Enum>();
  std::erase_if(values, [&](Enum value) { return holds(value) != answer; });
  return values;
}

TEST(JobStatesTest, EveryStateHasAPhase) {
  for (const v1::JobState state : AllValuesOf<v1::JobState>())
    EXPECT_NE(PhaseOf(state), JobPhase::kUnrecognized) << v1::JobState_Name(state);
}

TEST(JobStatesTest, EachQuestionDividesTheStatesOnePhaseLater) {
  std::vector<v1::JobState> before;
  const auto expect_false_also_for = [&before](bool (*question)(v1::JobState),
                                               const std::vector<v1::JobState>& states) {
    before.insert(before.end(), states.begin(), states.end());
    EXPECT_THAT(ValuesFor(question, false), testing::UnorderedElementsAreArray(before));
  };
  expect_false_also_for(HasStarted, {v1::JOB_STATE_UNSPECIFIED, v1::JOB_STATE_PENDING});
  expect_false_also_for(IsEndingOrEnded, {v1::JOB_STATE_RUNNING, v1::JOB_STATE_SUSPENDED});
  expect_false_also_for(HasEnded, {v1::JOB_STATE_COMPLETING});
  expect_false_also_for(HasKnownEnding, {v1::JOB_STATE_ENDED});
  expect_false_also_for(FailedOrWasStopped, {v1::JOB_STATE_COMPLETED});
  expect_false_also_for(WasStopped, {v1::JOB_STATE_FAILED});
}

TEST(JobStatesTest, AStateFromANewerDaemonCountsAsStopped) {
  const auto state = static_cast<v1::JobState>(1000);
  EXPECT_TRUE(HasEnded(state));
  EXPECT_TRUE(WasStopped(state));
}

TEST(PartRolesTest, EveryRoleHasARule) {
  for (const v1::Role role : AllValuesOf<v1::Role>())
    EXPECT_EQ(StrongerRole(role, v1::ROLE_UNSPECIFIED), role) << v1::Role_Name(role);
  EXPECT_EQ(StrongerRole(v1::ROLE_VISITOR, v1::ROLE_MEMBER), v1::ROLE_MEMBER);
  EXPECT_EQ(StrongerRole(v1::ROLE_LEADER, v1::ROLE_MEMBER), v1::ROLE_LEADER);
  EXPECT_THAT(ValuesFor(SpansAttempt, false),
              testing::UnorderedElementsAre(v1::ROLE_UNSPECIFIED, v1::ROLE_VISITOR));
}

}  // namespace
}  // namespace jobtop

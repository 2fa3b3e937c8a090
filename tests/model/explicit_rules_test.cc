// These tests go through every value of an enum and every field of a message, so they fail when the
// API gains one for which the model has no rule.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "model/job_states.h"
#include "model/merge.h"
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

v1::Source MergedSource(v1::Source a, v1::Source b) {
  v1::Provenance total;
  v1::Provenance addend;
  total.set_cpu(a);
  addend.set_cpu(b);
  AddProvenance(addend, total);
  return total.cpu();
}

TEST(MergeRulesTest, EverySourceHasARank) {
  for (const v1::Source source : AllValuesOf<v1::Source>()) {
    EXPECT_EQ(MergedSource(v1::SOURCE_UNSPECIFIED, source), source) << v1::Source_Name(source);
    EXPECT_EQ(MergedSource(source, v1::SOURCE_UNSPECIFIED), source) << v1::Source_Name(source);
  }
  EXPECT_EQ(MergedSource(v1::SOURCE_CGROUP, v1::SOURCE_EXITS), v1::SOURCE_EXITS);
  EXPECT_EQ(MergedSource(v1::SOURCE_WAIT, v1::SOURCE_EXITS), v1::SOURCE_WAIT);
  EXPECT_EQ(MergedSource(v1::SOURCE_WAIT, v1::SOURCE_PROC), v1::SOURCE_PROC);
  const auto newer = static_cast<v1::Source>(1000);
  EXPECT_EQ(MergedSource(newer, v1::SOURCE_CGROUP), newer);
  EXPECT_EQ(MergedSource(v1::SOURCE_CGROUP, newer), newer);
}

// Merges messages whose fields are all 3, all 4 and all 2. Expects every field to come to their sum
// or their maximum, and returns the names of the fields that come to the maximum.
template <typename Figures>
std::vector<std::string> FieldsThatKeepTheirMaximum(void (*merge)(const Figures&, Figures&)) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Descriptor& type = *Figures::descriptor();
  const google::protobuf::Reflection& access = *Figures::GetReflection();
  const auto filled_with = [&](uint32_t value) {
    Figures figures;
    for (int i = 0; i < type.field_count(); ++i) {
      const Field* field = type.field(i);
      if (field->cpp_type() == Field::CPPTYPE_DOUBLE) {
        access.SetDouble(&figures, field, value);
      } else {
        access.SetUInt64(&figures, field, value);
      }
    }
    return figures;
  };
  Figures total = filled_with(3);
  merge(filled_with(4), total);
  merge(filled_with(2), total);
  std::vector<std::string> names;
  for (int i = 0; i < type.field_count(); ++i) {
    const Field* field = type.field(i);
    const double value = field->cpp_type() == Field::CPPTYPE_DOUBLE
                             ? access.GetDouble(total, field)
                             : static_cast<double>(access.GetUInt64(total, field));
    EXPECT_THAT(value, testing::AnyOf(4, 9)) << field->name() << " has no rule in model/merge.cc";
    if (value == 4) names.emplace_back(field->name());
  }
  return names;
}

TEST(MergeRulesTest, EveryFigureOfUsageIsACounterOrALevel) {
  EXPECT_THAT(
      FieldsThatKeepTheirMaximum<v1::Usage>(AddOverTime),
      testing::UnorderedElementsAre(
          "memory_peak_bytes", "memory_peak_upper_bytes", "memory_need_bytes", "tmpfs_peak_bytes",
          "cache_peak_bytes", "swap_peak_bytes", "virtual_peak_bytes", "kernel_peak_bytes",
          "locked_file_peak_bytes", "reused_file_peak_bytes", "huge_page_peak_bytes"));
  EXPECT_THAT(FieldsThatKeepTheirMaximum<v1::Usage>(AddOverNodes), testing::IsEmpty());
}

TEST(MergeRulesTest, EveryOtherFigureIsSummed) {
  EXPECT_THAT(FieldsThatKeepTheirMaximum(AddActivity), testing::IsEmpty());
  EXPECT_THAT(FieldsThatKeepTheirMaximum(AddMeters), testing::IsEmpty());
  EXPECT_THAT(FieldsThatKeepTheirMaximum(AddSurvey), testing::IsEmpty());
}

}  // namespace
}  // namespace jobtop

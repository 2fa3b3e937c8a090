#include "model/report_check.h"

#include <cmath>

namespace jobtop {
namespace {

bool IsPlausible(double value) { return std::abs(value) <= 1e18; }

bool HasOnlyPlausibleNumbers(const google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  const google::protobuf::Reflection& values = *message.GetReflection();
  for (int index = 0; index < type.field_count(); ++index) {
    const Field* field = type.field(index);
    const bool is_number = field->cpp_type() == Field::CPPTYPE_DOUBLE;
    if (!is_number && field->cpp_type() != Field::CPPTYPE_MESSAGE) continue;
    if (!field->is_repeated()) {
      if (is_number ? !IsPlausible(values.GetDouble(message, field))
                    : values.HasField(message, field) &&
                          !HasOnlyPlausibleNumbers(values.GetMessage(message, field)))
        return false;
      continue;
    }
    for (int i = values.FieldSize(message, field); i-- > 0;) {
      if (is_number ? !IsPlausible(values.GetRepeatedDouble(message, field, i))
                    : !HasOnlyPlausibleNumbers(values.GetRepeatedMessage(message, field, i)))
        return false;
    }
  }
  return true;
}

}  // namespace

absl::StatusOr<v1::NodeReport> CheckedReport(v1::NodeReport report) {
  if (HasOnlyPlausibleNumbers(report)) return report;
  return absl::InternalError(
      "the answer from jobtopd holds impossible figures; tell the cluster's administrators");
}

}  // namespace jobtop

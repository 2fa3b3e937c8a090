// The compact form in which records lie on disk. Packing loses nothing, and adds a checksum.
#pragma once

#include <google/protobuf/message_lite.h>

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Rounds each bucket's mean and peak to three digits, the peak upwards. The buckets of a series
// still add up to its exact total, except for memory, which has none. A rounded timeline packs
// several times smaller, and rounding it again changes nothing.
void RoundTimeline(v1::Part& part);

std::string PackPart(v1::Part part);

// Packs a message of any other type.
std::string PackRecord(const google::protobuf::MessageLite& message);

// These undo PackPart and PackRecord. They return DataLoss if the bytes are damaged.
absl::Status UnpackPart(absl::string_view packed, v1::Part& part);
absl::Status UnpackRecord(absl::string_view packed, google::protobuf::MessageLite& message);

// As UnpackPart, but several times faster, because it leaves the timeline out.
absl::Status UnpackPartWithoutTimeline(absl::string_view packed, v1::Part& part);

// Whether the bytes start as a packed record does, which no serialized message can.
bool IsPacked(absl::string_view bytes);

// Parses a message that was only serialized, as in format 2 of both databases, or returns DataLoss.
absl::Status ParseRecord(absl::string_view serialized, google::protobuf::MessageLite& message);

}  // namespace jobtop

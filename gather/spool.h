#pragma once

#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "common/posix.h"
#include "common/units.h"

namespace jobtop {

// Holds messages that may be too many for memory. Beyond `memory_bytes`, they go to a temporary
// file in the first of $TMPDIR, /var/tmp and /tmp that takes one. The file is private, and has no
// name once it is open, so nothing is left of it however the program ends. Not thread-safe.
class Spool {
 public:
  // Where a message is.
  struct Place {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  static constexpr size_t kUsualMemoryBytes = 4 * kMiB;
  static constexpr size_t kNeverUseFile = SIZE_MAX;

  explicit Spool(size_t memory_bytes = kUsualMemoryBytes) : memory_bytes_(memory_bytes) {}

  Place Add(const google::protobuf::MessageLite& message);
  void Read(Place place, google::protobuf::MessageLite& message) const;

  // The first failure to write or read. After one, messages are dropped and read back as empty, so
  // a caller must check this before it trusts what it has read.
  const absl::Status& status() const { return status_; }

 private:
  absl::Status Flush();
  absl::Status FileError(const char* action) const;

  size_t memory_bytes_;
  std::string folder_;
  UniqueFd file_;
  uint64_t file_bytes_ = 0;
  std::string latest_;  // The bytes that follow those in the file.
  mutable absl::Status status_;
};

}  // namespace jobtop

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct gzFile_s;

namespace jobtop {

// The lines of a file, gzipped or not, in UTF-8 and without their ends, however it was saved.
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = 16 << 20;

  // "-" is standard input.
  static absl::StatusOr<std::unique_ptr<LineReader>> Open(const std::string& path);
  explicit LineReader(gzFile_s* file) : file_(file) {}
  ~LineReader();
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;

  // It lasts until the next call. Empty at the end, or after a failure.
  std::optional<absl::string_view> Next();

  // DataLoss if the file is cut short.
  const absl::Status& status() const { return status_; }
  uint64_t line_number() const { return line_number_; }
  uint64_t bytes_read() const;

  // Whether the file ended within the latest line.
  bool lacked_end() const { return lacked_end_; }

 private:
  enum class Encoding { kUnknown, kBytes, kUtf16Little, kUtf16Big };

  bool Fill();
  size_t Decode(size_t from);

  gzFile_s* const file_;
  std::string buffer_;
  size_t start_ = 0;
  size_t end_ = 0;
  std::string converted_;
  Encoding encoding_ = Encoding::kUnknown;
  char line_end_ = '\n';
  bool has_high_bytes_ = false;
  bool at_end_ = false;
  bool lacked_end_ = false;
  uint64_t line_number_ = 0;
  absl::Status status_;
};

}  // namespace jobtop

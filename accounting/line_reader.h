#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "accounting/text_decoder.h"

struct gzFile_s;

namespace jobtop {

// Reads the lines of a file, gzipped or not. The lines come in UTF-8 and without their ends,
// whether the file is in UTF-8, UTF-16 or Latin-1, and whichever line ends it has.
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = 16 << 20;

  // Opens a file. The path "-" stands for standard input.
  static absl::StatusOr<std::unique_ptr<LineReader>> Open(const std::string& path);
  explicit LineReader(gzFile_s* file) : file_(file) {}
  ~LineReader();
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;

  // Returns the next line, which is valid until the next call. The result is empty at the end of
  // the file, or after a failure.
  std::optional<absl::string_view> Next() { return NextUpTo(kMaxLineBytes); }

  // Works as Next does, but gives a long line in pieces, each of which ends with a comma. This is
  // for JSON, which can be a single line of any length.
  std::optional<absl::string_view> NextPiece();

  // Returns the first few kilobytes that Next has yet to give, which are valid until the next call.
  absl::string_view Peek();

  // Says why Next stopped early. The code is DataLoss if a compressed file is cut short.
  const absl::Status& status() const { return status_; }
  uint64_t line_number() const { return line_number_; }
  uint64_t bytes_read() const;

  // Returns whether the file ended within the latest line.
  bool lacked_end() const { return lacked_end_; }

 private:
  // Reads another chunk into the buffer. Returns false at the end of the file.
  bool Fill();
  std::optional<absl::string_view> NextUpTo(size_t most_bytes);
  absl::string_view AsUtf8(absl::string_view line);

  gzFile_s* const file_;
  std::string buffer_;
  size_t start_ = 0;
  size_t end_ = 0;
  std::optional<TextDecoder> utf16_;
  std::optional<TextDecoder> latin1_;
  char line_end_ = '\n';
  bool is_first_chunk_ = true;
  bool has_high_bytes_ = false;
  bool at_end_ = false;
  bool lacked_end_ = false;
  uint64_t line_number_ = 0;
  absl::Status status_;
};

}  // namespace jobtop

#include "accounting/line_reader.h"

#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/posix.h"
#include "common/text.h"

namespace jobtop {
namespace {

constexpr unsigned kChunkBytes = 256 << 10;
constexpr absl::string_view kByteOrderMark = "\xef\xbb\xbf";

bool HasHighBytes(absl::string_view text) {
  uint64_t all = 0;
  size_t i = 0;
  for (; i + sizeof all <= text.size(); i += sizeof all) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + i, sizeof word);
    all |= word;
  }
  for (; i < text.size(); ++i) all |= static_cast<unsigned char>(text[i]);
  return (all & 0x8080808080808080U) != 0;
}

absl::Status NoDecoderError() {
  return absl::UnavailableError(
      "it is not in UTF-8, and the C library's modules for other encodings are not installed");
}

}  // namespace

absl::StatusOr<std::unique_ptr<LineReader>> LineReader::Open(const std::string& path) {
  gzFile file = path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe");
  if (file == nullptr) return SystemError("cannot read " + path);
  gzbuffer(file, kChunkBytes / 4);
  return std::make_unique<LineReader>(file);
}

LineReader::~LineReader() { gzclose(file_); }

uint64_t LineReader::bytes_read() const { return std::max<int64_t>(gzoffset(file_), 0); }

bool LineReader::Fill() {
  if (at_end_) return false;
  std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
  const size_t kept = end_ -= std::exchange(start_, 0);
  if (buffer_.size() < kept + kChunkBytes) buffer_.resize(kept + kChunkBytes);
  const int count = gzread(file_, buffer_.data() + kept, kChunkBytes);
  // zlib 1.3.2 reports a file that is cut short only with its last bytes, and then forgets it.
  int code = Z_OK;
  gzerror(file_, &code);
  if (code == Z_ERRNO) status_ = absl::UnavailableError(ErrnoText(errno));
  if (code != Z_OK && code != Z_ERRNO)
    status_ = absl::DataLossError("the rest of the compressed file is damaged or missing");
  if (count <= 0) {
    at_end_ = true;
    return false;
  }
  absl::string_view chunk(buffer_.data() + kept, count);
  const bool is_first = std::exchange(is_first_chunk_, false);
  if (is_first && (absl::StartsWith(chunk, "\xff\xfe") || absl::StartsWith(chunk, "\xfe\xff")))
    utf16_.emplace("UTF-16");
  if (utf16_ && !utf16_->ok()) {
    status_ = NoDecoderError();
    at_end_ = true;
    return false;
  }
  if (utf16_) {
    chunk = utf16_->Decode(chunk);
    buffer_.replace(kept, count, chunk.data(), chunk.size());
  }
  if (is_first && !absl::StrContains(chunk, '\n') && absl::StrContains(chunk, '\r'))
    line_end_ = '\r';
  end_ = kept + chunk.size();
  has_high_bytes_ =
      (has_high_bytes_ && kept > 0 && HasHighBytes({buffer_.data(), kept})) || HasHighBytes(chunk);
  return true;
}

absl::string_view LineReader::Peek() {
  constexpr size_t kPeekedBytes = 4096;
  if (end_ - start_ < kPeekedBytes) Fill();
  return absl::StripPrefix({buffer_.data() + start_, std::min(end_ - start_, kPeekedBytes)},
                           kByteOrderMark);
}

std::optional<absl::string_view> LineReader::NextPiece() { return NextUpTo(kChunkBytes); }

// A line of more than `most_bytes` is cut after a comma, unless it is beyond the limit.
std::optional<absl::string_view> LineReader::NextUpTo(size_t most_bytes) {
  size_t length = 0;
  while (true) {
    const absl::string_view rest(buffer_.data() + start_, end_ - start_);
    const size_t found = rest.find(line_end_, length);
    length = std::min(found, rest.size());
    if (length > kMaxLineBytes) {
      status_ = absl::OutOfRangeError(
          absl::StrCat("line ", line_number_ + 1, " is longer than the limit of 16 MiB"));
      return std::nullopt;
    }
    const size_t comma = length > most_bytes ? rest.rfind(',', length) : length;
    if (comma < length) {
      start_ += comma + 1;
      return AsUtf8(rest.substr(0, comma + 1));
    }
    if (found != absl::string_view::npos || !Fill()) break;
  }
  if (start_ == end_ || !status_.ok()) return std::nullopt;
  absl::string_view line(buffer_.data() + start_, length);
  lacked_end_ = start_ + length == end_;
  start_ = std::min(start_ + length + 1, end_);
  ++line_number_;
  while (absl::ConsumeSuffix(&line, "\r")) {
  }
  return AsUtf8(line);
}

// A scheduler writes names in whatever bytes their users chose, so one log can mix both encodings.
absl::string_view LineReader::AsUtf8(absl::string_view line) {
  if (!has_high_bytes_) return line;
  // Files that were concatenated keep their byte order marks.
  absl::ConsumePrefix(&line, kByteOrderMark);
  if (IsUtf8(line)) return line;
  if (!latin1_) latin1_.emplace("ISO-8859-1");
  if (!latin1_->ok()) status_ = NoDecoderError();
  return latin1_->ok() ? latin1_->Decode(line) : line;
}

}  // namespace jobtop

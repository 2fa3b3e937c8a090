#include "accounting/line_reader.h"

#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/posix.h"
#include "common/text.h"

namespace jobtop {
namespace {

constexpr unsigned kChunkBytes = 256 << 10;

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

void AppendUtf8(unsigned code, std::string& text) {
  if (code >= 0x800) text += static_cast<char>(0xe0U | code >> 12U);
  if (code >= 0x80)
    text += static_cast<char>(code >= 0x800 ? 0x80U | (code >> 6U & 0x3fU) : 0xc0U | code >> 6U);
  text += static_cast<char>(code >= 0x80 ? 0x80U | (code & 0x3fU) : code);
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

// Turns what has been read from `from` on into UTF-8, and returns the new end.
size_t LineReader::Decode(size_t from) {
  const absl::string_view chunk(buffer_.data() + from, end_ - from);
  if (encoding_ == Encoding::kUnknown) {
    encoding_ = Encoding::kBytes;
    if (chunk.substr(0, 2) == "\xff\xfe") encoding_ = Encoding::kUtf16Little;
    if (chunk.substr(0, 2) == "\xfe\xff") encoding_ = Encoding::kUtf16Big;
    if (chunk.find('\n') == absl::string_view::npos && chunk.find('\r') != absl::string_view::npos)
      line_end_ = '\r';
  }
  if (encoding_ == Encoding::kBytes) return end_;
  std::string text;
  const size_t low = encoding_ == Encoding::kUtf16Little ? 0 : 1;
  for (size_t i = 0; i + 1 < chunk.size(); i += 2) {
    const unsigned code = static_cast<unsigned char>(chunk[i + low]) +
                          256U * static_cast<unsigned char>(chunk[i + 1 - low]);
    AppendUtf8(code >= 0xd800 && code < 0xe000 ? 0xfffd : code, text);
  }
  buffer_.replace(from, chunk.size(), text);
  return from + text.size();
}

bool LineReader::Fill() {
  if (at_end_) return false;
  std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
  const size_t kept = end_ -= std::exchange(start_, 0);
  if (buffer_.size() < kept + kChunkBytes) buffer_.resize(kept + kChunkBytes);
  const int count = gzread(file_, buffer_.data() + kept, kChunkBytes);
  if (count <= 0) {
    int code = Z_OK;
    gzerror(file_, &code);
    if (code == Z_ERRNO) status_ = absl::UnavailableError(ErrnoText(errno));
    if (code != Z_OK && code != Z_ERRNO)
      status_ = absl::DataLossError("the rest of the compressed file is damaged or missing");
    at_end_ = true;
    return false;
  }
  end_ += count;
  end_ = Decode(kept);
  has_high_bytes_ = (has_high_bytes_ && kept > 0 && HasHighBytes({buffer_.data(), kept})) ||
                    HasHighBytes({buffer_.data() + kept, end_ - kept});
  return true;
}

std::optional<absl::string_view> LineReader::Next() {
  size_t length = 0;
  while (true) {
    const size_t found =
        absl::string_view(buffer_.data() + start_, end_ - start_).find(line_end_, length);
    length = found == absl::string_view::npos ? end_ - start_ : found;
    if (length > kMaxLineBytes) {
      status_ = absl::OutOfRangeError(
          absl::StrCat("line ", line_number_ + 1, " is longer than the limit of 16 MiB"));
      return std::nullopt;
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
  if (!has_high_bytes_) return line;
  // Files that were concatenated keep their byte order marks.
  absl::ConsumePrefix(&line, "\xef\xbb\xbf");
  if (IsUtf8(line)) return line;
  // A line that is not UTF-8 is taken to be Latin-1.
  converted_.clear();
  for (const char byte : line) AppendUtf8(static_cast<unsigned char>(byte), converted_);
  return converted_;
}

}  // namespace jobtop

#include "collectors/kernel_text.h"

#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/units.h"

namespace jobtop {

absl::string_view ConsumeWord(absl::string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  size_t length = 0;
  while (length < text.size() && !absl::ascii_isspace(text[length])) ++length;
  const absl::string_view word = text.substr(0, length);
  text.remove_prefix(length);
  return word;
}

std::optional<uint64_t> FirstNumber(absl::string_view text) {
  return ParseUnsigned(ConsumeWord(text));
}

std::optional<uint64_t> NumberAfterKey(absl::string_view text, absl::string_view key) {
  // string_view's own search stops at each first letter of the key, and many keys begin alike.
  const auto find = [&](size_t from) {
    const void* found = memmem(text.data() + from, text.size() - from, key.data(), key.size());
    return found == nullptr ? absl::string_view::npos
                            : static_cast<size_t>(static_cast<const char*>(found) - text.data());
  };
  if (text.empty()) return std::nullopt;
  for (size_t at = find(0); at != absl::string_view::npos; at = find(at + 1)) {
    const absl::string_view rest = text.substr(at + key.size());
    if ((at == 0 || text[at - 1] == '\n') && !rest.empty() && absl::ascii_isblank(rest[0])) {
      return FirstNumber(rest.substr(0, rest.find('\n')));
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> BytesAfterKey(absl::string_view text, absl::string_view key) {
  std::optional<uint64_t> size = NumberAfterKey(text, key);
  if (size) *size *= kKiB;
  return size;
}

std::vector<uint32_t> ParseCpuList(absl::string_view text) {
  constexpr uint32_t kMaxCpus = 65536;
  std::vector<uint32_t> cpus;
  for (const absl::string_view range : absl::StrSplit(ConsumeWord(text), ',')) {
    const size_t dash = range.find('-');
    const std::optional<uint32_t> first = ParseUnsigned32(range.substr(0, dash));
    const std::optional<uint32_t> last =
        dash == absl::string_view::npos ? first : ParseUnsigned32(range.substr(dash + 1));
    if (!first || !last || *last < *first || *last >= kMaxCpus || cpus.size() >= kMaxCpus)
      return {};
    for (uint32_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace jobtop

#include "common/text.h"

#include <utf8.h>

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <cwchar>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace jobtop {
namespace {

struct Character {
  std::optional<uint32_t> code;  // Empty for a byte that does not start valid UTF-8.
  size_t bytes = 1;
};

// The C library's decoders are not used: they depend on the locale, and accept code points beyond
// Unicode.
Character FirstCharacter(absl::string_view text) {
  constexpr size_t kLongestCharacterBytes = 4;
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {.code = lead};
  const char* const start = text.data();
  if (utf8::find_invalid(start, start + std::min(text.size(), kLongestCharacterBytes)) == start)
    return {};
  const char* end = start;
  const uint32_t code = utf8::unchecked::next(end);
  return {.code = code, .bytes = static_cast<size_t>(end - start)};
}

bool ControlsTerminal(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x061C || code == 0x200E ||
         code == 0x200F || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

size_t Columns(const Character& character) {
  if (!character.code || *character.code < 0x80) return 1;
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(kUtf8);
  const int columns = wcwidth(static_cast<wchar_t>(*character.code));
  uselocale(previous);
  return columns < 0 ? 1 : static_cast<size_t>(columns);
}

}  // namespace

std::string EscapeForTerminal(absl::string_view bytes) {
  std::string escaped;
  escaped.reserve(bytes.size());
  while (!bytes.empty()) {
    const Character next = FirstCharacter(bytes);
    if (next.code && !ControlsTerminal(*next.code)) {
      escaped.append(bytes.data(), next.bytes);
    } else if (next.bytes > 1) {
      absl::StrAppendFormat(&escaped, "\\u%04x", *next.code);
    } else if (bytes[0] == '\n') {
      escaped += "\\n";
    } else if (bytes[0] == '\t') {
      escaped += "\\t";
    } else {
      absl::StrAppendFormat(&escaped, "\\x%02x", static_cast<uint8_t>(bytes[0]));
    }
    bytes.remove_prefix(next.bytes);
  }
  return escaped;
}

bool IsUtf8(absl::string_view bytes) { return utf8::is_valid(bytes.begin(), bytes.end()); }

std::string EscapeLines(absl::string_view text) {
  return absl::StrJoin(
      absl::StrSplit(text, '\n'), "\n",
      [](std::string* out, absl::string_view line) { *out += EscapeForTerminal(line); });
}

size_t DisplayWidth(absl::string_view escaped) {
  size_t width = 0;
  while (!escaped.empty()) {
    const Character next = FirstCharacter(escaped);
    width += Columns(next);
    escaped.remove_prefix(next.bytes);
  }
  return width;
}

std::string CutToWidth(absl::string_view escaped, size_t columns) {
  if (DisplayWidth(escaped) <= columns) return std::string(escaped);
  if (columns == 0) return "";
  size_t end = 0;
  for (size_t width = 0;;) {
    const Character next = FirstCharacter(escaped.substr(end));
    width += Columns(next);
    if (width >= columns) return absl::StrCat(escaped.substr(0, end), "+");
    end += next.bytes;
  }
}

std::string SkipColumns(absl::string_view escaped, size_t columns) {
  size_t skipped = 0;
  while (!escaped.empty()) {
    const Character next = FirstCharacter(escaped);
    if (skipped >= columns && Columns(next) > 0) break;
    skipped += Columns(next);
    escaped.remove_prefix(next.bytes);
  }
  return absl::StrCat(skipped > columns ? " " : "", escaped);
}

std::string ToAscii(absl::string_view escaped, char (*replace)(absl::string_view character)) {
  std::string text;
  while (!escaped.empty()) {
    const Character next = FirstCharacter(escaped);
    text.append(Columns(next),
                next.bytes == 1 ? escaped[0] : replace(escaped.substr(0, next.bytes)));
    escaped.remove_prefix(next.bytes);
  }
  return text;
}

}  // namespace jobtop

// The few shapes of text that the kernel's files share.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"

namespace jobtop {

// Removes the first word from `text`, with the white space before it, and returns it.
absl::string_view ConsumeWord(absl::string_view& text);

// The first word as a number. Empty for "max", a negative number or an empty file.
std::optional<uint64_t> FirstNumber(absl::string_view text);

// The number after `key` in lines of "key 12" or "Key:  12 kB". The key includes any colon.
std::optional<uint64_t> NumberAfterKey(absl::string_view text, absl::string_view key);

// The same for a size in kB.
std::optional<uint64_t> BytesAfterKey(absl::string_view text, absl::string_view key);

// The CPUs in "0-3,8". Empty if the text is malformed.
std::vector<uint32_t> ParseCpuList(absl::string_view text);

}  // namespace jobtop

// Parsers for the few shapes of text that the kernel's files share.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"

namespace jobtop {

// Removes the first word from `text`, with the white space before it, and returns it.
absl::string_view ConsumeWord(absl::string_view& text);

// Returns the first word as a number, or nothing for "max", a negative number or an empty file.
std::optional<uint64_t> FirstNumber(absl::string_view text);

// Returns the number after `key` in lines of "key 12" or "Key:  12 kB". The key includes any colon.
std::optional<uint64_t> NumberAfterKey(absl::string_view text, absl::string_view key);

// Like NumberAfterKey, but converts a size in kB to bytes.
std::optional<uint64_t> BytesAfterKey(absl::string_view text, absl::string_view key);

// Returns the CPUs in a list such as "0-3,8", or none if the text is malformed.
std::vector<uint32_t> ParseCpuList(absl::string_view text);

}  // namespace jobtop

// Showing text that somebody else chose.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace jobtop {

// Returns valid UTF-8 on one line that cannot control a terminal. Control characters, invalid
// bytes, line separators and changes of writing direction become \n, \x1b, \u202e and the like.
// Escaping twice changes nothing.
std::string EscapeForTerminal(absl::string_view bytes);

// The same for each line of a text.
std::string EscapeLines(absl::string_view text);

bool IsUtf8(absl::string_view bytes);

// The columns that escaped text takes.
size_t DisplayWidth(absl::string_view escaped);

// Cuts escaped text to at most `columns`, ending it with "+" if anything was cut, as top does.
std::string CutToWidth(absl::string_view escaped, size_t columns);

// Drops the first `columns` of escaped text. Half of a wide character becomes a space.
std::string SkipColumns(absl::string_view escaped, size_t columns);

// Fills the columns of each character beyond ASCII with `replace`'s answer for it.
std::string ToAscii(absl::string_view escaped, char (*replace)(absl::string_view character));

}  // namespace jobtop

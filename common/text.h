// Showing text that somebody else chose, such as a job's name, safely and in columns.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace jobtop {

// Returns valid UTF-8 on one line that cannot control a terminal. Control characters, invalid
// bytes, line separators and changes of writing direction become \n, \x1b, \u202e and the like.
// Escaping twice changes nothing.
std::string EscapeForTerminal(absl::string_view bytes);

// Applies EscapeForTerminal to each line, and keeps the line breaks.
std::string EscapeLines(absl::string_view text);

// Whether the bytes are well-formed UTF-8 by table 3-7 of the Unicode Standard, which excludes
// overlong forms, surrogates and code points beyond U+10FFFF.
bool IsUtf8(absl::string_view bytes);

// The number of terminal columns that escaped text takes.
size_t DisplayWidth(absl::string_view escaped);

// Cuts escaped text to at most `columns`, ending it with "+" if anything was cut, as top does.
std::string CutToWidth(absl::string_view escaped, size_t columns);

// Drops the first `columns` of escaped text. Half of a wide character becomes a space.
std::string SkipColumns(absl::string_view escaped, size_t columns);

// Replaces each character beyond ASCII with the result of `replace`, repeated to the same width.
std::string ToAscii(absl::string_view escaped, char (*replace)(absl::string_view character));

}  // namespace jobtop

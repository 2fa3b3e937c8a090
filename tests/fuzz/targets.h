// What the fuzzers run. Each target gives its input to every parser of one family, and aborts if a
// promise is broken.
#pragma once

#include <map>
#include <string>

#include "absl/strings/string_view.h"

namespace jobtop {

using FuzzTarget = void (*)(absl::string_view input);
const std::map<std::string, FuzzTarget>& FuzzTargets();

// Makes nodes' answers out of the input, and shows them in every form.
void FuzzAnswers(absl::string_view input);

void FuzzWebRequests(absl::string_view input);

// Unwinds a stack that is made of the input, and reads the input as a sample and as a symbol.
void FuzzStacks(absl::string_view input);

// Looks up functions and lines in the input, as if it were one of a job's libraries.
void FuzzModuleFiles(absl::string_view input);

// Returns the path of a file that holds the input until the next call.
std::string AsFile(absl::string_view input);

void Demand(bool holds);

// Aborts unless the text is safe for a terminal.
void DemandPlainText(absl::string_view text);

}  // namespace jobtop

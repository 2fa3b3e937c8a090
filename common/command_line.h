// Command-line parsing that jobtop and jobtopd share.
#pragma once

#include <CLI/CLI.hpp>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace jobtop {

// Parses the arguments into `app`. Returns false after printing the help or the version, when the
// program has nothing more to do. Bad usage is InvalidArgument.
inline absl::StatusOr<bool> ParseArguments(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return false;
  } catch (const CLI::ExtrasError&) {
    return absl::InvalidArgumentError(absl::StrCat("'", app.remaining(/*recurse=*/true).at(0),
                                                   "' is not expected here; see '", app.get_name(),
                                                   " --help'"));
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(error.what(), "; see '", app.get_name(), " --help'"));
  }
  return true;
}

// Passes `value` on. An error becomes InvalidArgument, with the option's name before its message.
template <typename T>
absl::StatusOr<T> ForOption(absl::string_view option, absl::StatusOr<T> value) {
  if (value.ok()) return value;
  return absl::InvalidArgumentError(absl::StrCat(option, ": ", value.status().message()));
}

}  // namespace jobtop

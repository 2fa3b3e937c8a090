// What `jobtop suggest` prints.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "views/kinds.h"

namespace jobtop {

struct JobScript {
  std::string path;
  double change_time = 0;
  std::vector<std::string> comment_lines;  // These include the scheduler's options.
};

struct Suggestion {
  std::optional<JobScript> script;   // Empty if the user gave a name.
  KindReport kind;                   // It must have at least one run.
  std::vector<std::string> folders;  // The runs' working directories, as far as they are known.
  bool is_from_elsewhere = false;    // None of those is the script's folder or the current one.
};

std::string SuggestionText(const Suggestion& suggestion, const SchedulerTraits& scheduler);

}  // namespace jobtop

// The options that choose jobs by their state, name, nodes or time of running.
#pragma once

#include "client/cli/option_list.h"
#include "jobtop/v1/usage.pb.h"

namespace jobtop {

// The values as they were typed, and the filter that parsing makes of them.
struct FilterOptions {
  std::vector<std::string> states;
  std::vector<std::string> names;
  std::vector<std::string> nodes;
  std::optional<std::string> at;

  v1::RunFilter filter;
};

// Adds --state, --name, --node and --at.
void AddFilterOptions(OptionList& list, FilterOptions& options);

}  // namespace jobtop

#include "client/shared/filter_options.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "accounting/run_details.h"
#include "client/shared/typed_time.h"
#include "common/alternatives.h"
#include "common/clock.h"
#include "common/host_list.h"
#include "model/job_states.h"
#include "model/report/labels.h"

namespace jobtop {
namespace {

absl::Status AddState(absl::string_view typed, v1::RunFilter& filter) {
  std::string word = absl::StrReplaceAll(absl::AsciiStrToLower(typed), {{"-", "_"}, {" ", "_"}});
  if (word == "oom") word = StateName(v1::JOB_STATE_OUT_OF_MEMORY);
  std::vector<std::string> words;
  bool is_known = false;
  for (int number = v1::JobState_MIN + 1; number <= v1::JobState_MAX; ++number) {
    const auto state = static_cast<v1::JobState>(number);
    if (word != words.emplace_back(StateName(state)) &&
        (word != "died" || !FailedOrWasStopped(state)))
      continue;
    is_known = true;
    if (std::ranges::count(filter.states(), state) == 0) filter.add_states(state);
  }
  if (is_known) return absl::OkStatus();
  words.emplace_back("died");
  return absl::InvalidArgumentError(
      absl::StrCat("--state: '", typed, "' is not a state; write ", JoinAlternatives(words)));
}

absl::Status AboutOption(const char* option, const absl::Status& failure) {
  return absl::InvalidArgumentError(absl::StrCat(option, ": ", failure.message()));
}

absl::Status BuildFilter(FilterOptions& options) {
  v1::RunFilter& filter = options.filter;
  for (const std::string& list : options.states) {
    for (const absl::string_view word : absl::StrSplit(list, ','))
      RETURN_IF_ERROR(AddState(word, filter));
  }
  filter.mutable_names()->Add(options.names.begin(), options.names.end());
  for (const std::string& list : options.nodes) {
    const absl::StatusOr<std::vector<std::string>> hosts = ExpandHostList(list);
    if (!hosts.ok()) return AboutOption("--node", hosts.status());
    if (hosts->empty()) return absl::InvalidArgumentError("--node: the list has no node in it");
    filter.mutable_nodes()->Add(hosts->begin(), hosts->end());
  }
  if (options.at) {
    const absl::StatusOr<TypedTime> time = ParseTypedTime(*options.at, Instant::Now().wall);
    if (!time.ok()) return AboutOption("--at", time.status());
    // A time that is given to the minute stands for that whole minute.
    const double last_second = std::ranges::count(*options.at, ':') == 1 ? 59 : 0;
    filter.set_running_since_time(time->start);
    filter.set_running_until_time(std::max(time->end - 1, time->start + last_second));
  }
  return CheckFilter(filter);
}

}  // namespace

void AddFilterOptions(OptionList& list, FilterOptions& options) {
  list.AddRepeatable({"--state", "LIST",
                      "Takes the jobs in these states, such as running or failed,timeout. The word "
                      "died stands for every ending but completed."},
                     options.states);
  list.AddRepeatable({"--name", "NAME",
                      "Takes the jobs with this name, which can have wildcards, as in 'align*'."},
                     options.names);
  list.AddRepeatable(
      {"--node", "LIST", "Takes the jobs that had any of these nodes, such as 'n[1-4]'."},
      options.nodes);
  list.AddText(
      {"--at", "WHEN",
       "Takes the jobs that were running then, such as 'tuesday 23:00', or at any time of a "
       "day, such as yesterday."},
      options.at);
  list.AddCheck([&options] { return BuildFilter(options); });
}

}  // namespace jobtop

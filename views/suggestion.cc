#include "views/suggestion.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/alternatives.h"
#include "common/units.h"
#include "model/job_ids.h"
#include "model/job_script.h"
#include "views/several_runs_text.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

// What the runs were, in order of their ends.
struct EarlierRuns {
  std::vector<std::string> submissions;  // An array counts once.
  double first_end_time = 0;
  double last_end_time = 0;
  double last_submit_time = 0;
  size_t completed = 0;
};

EarlierRuns OutlineOfRuns(const AssessedRunReader& runs) {
  EarlierRuns outline;
  std::set<std::string> seen;
  runs.ForEach([&](const AssessedRun& shown) {
    const v1::Facts& facts = shown.run.facts();
    const std::string id(WholeJobId(facts.display_id()));
    if (seen.insert(id).second) outline.submissions.push_back(id);
    if (outline.first_end_time == 0) outline.first_end_time = facts.end_time();
    outline.last_end_time = std::max(outline.last_end_time, facts.end_time());
    outline.last_submit_time = std::max(outline.last_submit_time, facts.submit_time());
    outline.completed += facts.state() == v1::JOB_STATE_COMPLETED ? 1 : 0;
  });
  return outline;
}

std::string DescribeBasis(const Suggestion& suggestion, const EarlierRuns& runs) {
  constexpr size_t kMostNamed = 12;
  const size_t count = suggestion.kind.runs.size;
  std::string text = absl::StrCat("This goes by ", FormatCount(count, "earlier run"), " named '",
                                  suggestion.kind.kind.name, "'");
  if (suggestion.folders.size() == 1) absl::StrAppend(&text, " in ", suggestion.folders[0]);
  if (suggestion.folders.size() > 1)
    absl::StrAppend(&text, " in ", suggestion.folders.size(), " folders");
  const std::string first = FormatLocalTime(runs.first_end_time).substr(0, 10);
  const std::string last = FormatLocalTime(runs.last_end_time).substr(0, 10);
  if (runs.first_end_time > 0)
    absl::StrAppend(&text, ", which ended ", first == last ? "on " : "from " + first + " to ",
                    last);
  text += ".";
  // The table lists the runs only if they are few.
  if (count > kMostNamed) {
    const auto named = static_cast<ptrdiff_t>(std::min(runs.submissions.size(), kMostNamed));
    absl::StrAppend(
        &text, runs.submissions.size() > kMostNamed ? " The latest ids are " : " Their ids are ",
        absl::StrJoin(runs.submissions.end() - named, runs.submissions.end(), ", "), ".");
  }
  return text;
}

std::vector<std::string> DescribeDoubts(const Suggestion& suggestion, const EarlierRuns& runs) {
  constexpr size_t kFewestToTrust = 3;
  std::vector<std::string> doubts;
  if (runs.completed == 0) {
    doubts.emplace_back(
        "There is too little to go by, since none of these runs is known to have completed.");
  } else if (runs.completed < kFewestToTrust) {
    doubts.push_back(absl::StrCat("There is too little to go by to be sure: only ",
                                  FormatCount(runs.completed, "run has", "runs have"),
                                  " completed. Another input may need more."));
  }
  if (suggestion.is_from_elsewhere)
    doubts.emplace_back(
        "No such run was in this folder, so check that those runs did the same work.");
  if (suggestion.script && runs.last_submit_time > 0 &&
      suggestion.script->change_time > runs.last_submit_time + 1)
    doubts.emplace_back(
        "The script has changed since the last of these runs was submitted. This advice starts "
        "from what those runs asked for, so check any option that you have changed. If the script "
        "now does other work, it may need another request.");
  return doubts;
}

template <typename Lines>
bool HasOption(const Lines& lines, absl::string_view option, const SchedulerTraits& scheduler) {
  return std::ranges::any_of(lines, [&](const std::string& line) {
    return std::ranges::any_of(DirectiveWords(line, scheduler), [option](absl::string_view word) {
      return !word.empty() && word.substr(0, word.find('=')) == option;
    });
  });
}

// Whether the line only says to remove an option that the script does not have.
bool IsNeedlessRemoval(absl::string_view line, const JobScript& script,
                       const SchedulerTraits& scheduler) {
  return absl::ConsumePrefix(&line, "# and remove any ") && !absl::StrContains(line, ' ') &&
         !HasOption(script.comment_lines, line, scheduler);
}

// Removes the lines whose options the script has already, and returns those options.
std::vector<std::string> DropPresentLines(const JobScript& script, const SchedulerTraits& scheduler,
                                          v1::Advice& advice) {
  std::set<std::vector<std::string>> present;
  for (const std::string& line : script.comment_lines)
    present.insert(DirectiveWords(line, scheduler));
  std::vector<std::string> options;
  for (const std::string& line : std::exchange(*advice.mutable_directives(), {})) {
    const std::vector<std::string> words = DirectiveWords(line, scheduler);
    if (!words.empty() && present.contains(words)) {
      options.push_back(absl::StrJoin(words, " "));
    } else if (!IsNeedlessRemoval(line, script, scheduler)) {
      advice.add_directives(line);
    }
  }
  return options;
}

// The script can ask for memory in another way than its earlier runs did.
void RemoveRivalMemoryOptions(const JobScript& script, const SchedulerTraits& scheduler,
                              v1::Advice& advice) {
  const auto is_advised = [&](absl::string_view option) {
    return HasOption(advice.directives(), option, scheduler);
  };
  if (std::ranges::none_of(scheduler.rival_memory_options, is_advised)) return;
  for (const absl::string_view option : scheduler.rival_memory_options) {
    const bool is_mentioned =
        std::ranges::any_of(advice.directives(), [option](const std::string& line) {
          return absl::StrContains(line + " ", absl::StrCat(option, " "));
        });
    if (!is_advised(option) && !is_mentioned && HasOption(script.comment_lines, option, scheduler))
      advice.add_directives(absl::StrCat("# and remove ", option));
  }
}

}  // namespace

std::string SuggestionText(const Suggestion& suggestion, const SchedulerTraits& scheduler) {
  const auto paragraph = [](const std::string& text) {
    return PlainText(Wrap("", text, kSummaryWidth));
  };
  const EarlierRuns runs = OutlineOfRuns(suggestion.kind.runs);
  JobReport report = suggestion.kind.report;
  report.failed_tasks.clear();
  std::vector<std::string> closing = DescribeDoubts(suggestion, runs);
  if (suggestion.script && report.recommendation) {
    v1::Advice& advice = report.recommendation->advice;
    RemoveRivalMemoryOptions(*suggestion.script, scheduler, advice);
    const std::vector<std::string> present =
        DropPresentLines(*suggestion.script, scheduler, advice);
    if (!present.empty())
      closing.push_back(
          absl::StrCat("The script already has ", JoinWithAnd(present),
                       advice.directives().empty() ? ", so there is nothing to change." : "."));
    if (!advice.directives().empty())
      closing.push_back(absl::StrCat("jobtop has not edited ", suggestion.script->path,
                                     ": put the lines above in place of its own."));
  }
  return absl::StrCat(paragraph(DescribeBasis(suggestion, runs)), "\n",
                      SeveralRunsText(report, suggestion.kind.runs),
                      closing.empty() ? "" : "\n" + paragraph(absl::StrJoin(closing, " ")));
}

}  // namespace jobtop

#include "views/workflow_profiles.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "views/line.h"

namespace jobtop {
namespace {

// What to set for one rule or process. A value of 0 leaves the workflow's own as it is.
struct StepSettings {
  uint32_t cpus = 0;
  int64_t memory_mib = 0;
  int64_t minutes = 0;
  std::string remark;
};

StepSettings SettingsOf(const KindReport& each) {
  const Recommendation recommendation = each.report.recommendation.value_or(Recommendation());
  const std::string& text = recommendation.advice.text();
  if (!recommendation.suggested) return {.remark = text};
  const ResourceRequest& suggested = *recommendation.suggested;
  if (suggested.nodes > 1 || suggested.whole_nodes)
    return {.remark =
                text + " Nothing is set here, since the request is for whole or several nodes."};
  uint32_t fewest_cpus = UINT32_MAX;
  each.runs.ForEach([&fewest_cpus](const AssessedRun& shown) {
    fewest_cpus = std::min(fewest_cpus, shown.run.facts().allocation().cpus());
  });
  // The number of CPUs also tells a program how many threads to start, so it is only ever lowered.
  StepSettings settings{.cpus = suggested.cpus_per_node < fewest_cpus ? suggested.cpus_per_node : 0,
                        .memory_mib = std::llround(std::ceil(suggested.memory_bytes / kMiB)),
                        .minutes = std::llround(std::ceil(suggested.seconds / 60)),
                        .remark = text};
  if (suggested.java_heap_bytes > 0) {
    settings.memory_mib = 0;
    settings.remark += " The memory is not set here, since Java's -Xmx has to change with it.";
  }
  return settings;
}

// Returns the settings of each step whose kind's name starts with `prefix`, by the rest of the
// name.
absl::StatusOr<std::map<std::string, StepSettings>> SettingsOfSteps(const ShownKinds& shown,
                                                                    absl::string_view prefix,
                                                                    absl::string_view manager) {
  std::map<std::string, StepSettings> steps;
  bool has_several_owners = false;
  shown.kinds.ForEach([&](const KindReport& each) {
    absl::string_view name = each.kind.name;
    // A job's owner chooses its name, which must not become code in the file.
    const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    if (!absl::ConsumePrefix(&name, prefix) || name.empty() || !std::ranges::all_of(name, is_plain))
      return;
    has_several_owners = !steps.emplace(name, SettingsOf(each)).second || has_several_owners;
  });
  if (has_several_owners)
    return absl::InvalidArgumentError(
        "several users have run steps of the same name; choose one user with --user");
  if (steps.empty())
    return absl::NotFoundError(absl::StrCat("none of these jobs was submitted by ", manager,
                                            "; without --format, jobtop lists their names"));
  return steps;
}

std::string CommentLines(const std::string& mark, const std::string& text) {
  std::string comment;
  for (const Line& line : Wrap("", text, 98 - mark.size())) {
    absl::StrAppend(&comment, mark, ToAscii(line.Text(), [](absl::string_view) { return '?'; }),
                    "\n");
  }
  // Groovy decodes Unicode escapes even in a comment, where one could start a new line.
  return absl::StrReplaceAll(comment, {{"\\", "/"}});
}

}  // namespace

// Snakemake 7 takes only this form, with a list of texts, and later releases still take it.
absl::StatusOr<std::string> SnakemakeProfile(const ShownKinds& shown) {
  ASSIGN_OR_RETURN(const auto steps, SettingsOfSteps(shown, "rule_", "Snakemake"));
  std::string text = CommentLines(
      "# ",
      "Requests from jobtop that fit the earlier jobs of each rule. Save this as config.yaml in a "
      "folder, and give Snakemake that folder with --profile. The values are fixed, so they "
      "replace any that a rule works out from its input or its attempt.");
  std::string threads;
  std::string resources;
  for (const auto& [rule, settings] : steps) {
    absl::StrAppend(&text, "#\n", CommentLines("# ", absl::StrCat(rule, ": ", settings.remark)));
    if (settings.cpus > 0) absl::StrAppend(&threads, "  - \"", rule, "=", settings.cpus, "\"\n");
    if (settings.memory_mib > 0)
      absl::StrAppend(&resources, "  - \"", rule, ":mem_mb=", settings.memory_mib, "\"\n");
    if (settings.minutes > 0)
      absl::StrAppend(&resources, "  - \"", rule, ":runtime=", settings.minutes, "\"\n");
  }
  if (!threads.empty()) absl::StrAppend(&text, "set-threads:\n", threads);
  if (!resources.empty()) absl::StrAppend(&text, "set-resources:\n", resources);
  // Snakemake refuses a file that has only comments.
  return threads.empty() && resources.empty() ? text + "{}\n" : text;
}

absl::StatusOr<std::string> NextflowConfiguration(const ShownKinds& shown) {
  ASSIGN_OR_RETURN(const auto steps, SettingsOfSteps(shown, "nf-", "Nextflow"));
  std::string text = CommentLines(
      "// ",
      "Requests from jobtop that fit the earlier jobs of each process. Give Nextflow this file "
      "with -c. A task that is retried gets more memory and time with each attempt.");
  text += "process {\n";
  for (const auto& [process, settings] : steps) {
    // In a job's name, Nextflow has put _ for each colon between a workflow and its process.
    absl::StrAppend(&text, CommentLines("    // ", settings.remark), "    withName: '",
                    absl::StrReplaceAll(process, {{"_", "[_:]"}}), "' {\n");
    if (settings.cpus > 0) absl::StrAppend(&text, "        cpus = ", settings.cpus, "\n");
    if (settings.memory_mib > 0)
      absl::StrAppend(&text, "        memory = { ", settings.memory_mib, ".MB * task.attempt }\n");
    if (settings.minutes > 0)
      absl::StrAppend(&text, "        time = { ", settings.minutes, ".min * task.attempt }\n");
    text += "    }\n";
  }
  return text + "}\n";
}

}  // namespace jobtop

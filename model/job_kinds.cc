#include "model/job_kinds.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace jobtop {
namespace {

bool IsUuid(absl::string_view text) {
  return text.size() == 36 && std::ranges::count(text, '-') == 4 &&
         text.find_first_not_of("0123456789abcdef-") == absl::string_view::npos;
}

// Snakemake 7 names a job snakejob_RULE_ID with --slurm, and snakejob.RULE.ID.sh with --cluster.
// The id is a number or, for a group of rules, a UUID.
std::optional<std::string> RuleInJobName(absl::string_view name) {
  if (!absl::ConsumePrefix(&name, "snakejob") || name.empty()) return std::nullopt;
  const char separator = name[0];
  if (separator != '_' && separator != '.') return std::nullopt;
  absl::ConsumeSuffix(&name, ".sh");
  const size_t end = name.rfind(separator);
  const absl::string_view id = name.substr(end + 1);
  const bool is_number = !id.empty() && std::ranges::all_of(id, absl::ascii_isdigit);
  if (end == absl::string_view::npos || end < 2 || !(is_number || IsUuid(id))) return std::nullopt;
  return std::string(name.substr(1, end - 1));
}

// The step of a pipeline, if a workflow manager submitted the job.
std::optional<std::string> PipelineStep(const v1::Facts& facts) {
  const std::string& name = facts.name();
  const std::string& comment = facts.comment();
  // Snakemake's comment is rule_NAME or rule_NAME_wildcards_VALUES. Earlier versions of its Slurm
  // plugin have the bare name there, and the workflow's UUID as the job's name.
  if (comment.starts_with("rule_")) return comment.substr(0, comment.find("_wildcards"));
  if (IsUuid(name) && !comment.empty()) return "rule_" + comment;
  if (const std::optional<std::string> rule = RuleInJobName(name)) return "rule_" + *rule;
  // Nextflow's name is nf-PROCESS_(TAG).
  if (name.starts_with("nf-")) return name.substr(0, std::min(name.find("_("), name.find(" (")));
  return std::nullopt;
}

}  // namespace

JobKind KindOf(const v1::Facts& facts, const std::string& user, const SchedulerTraits& scheduler) {
  if (std::optional<std::string> step = PipelineStep(facts))
    return {.name = *std::move(step), .user = user};
  const std::string& name = facts.name();
  return {.name = scheduler.puts_index_in_task_names && name.ends_with(']')
                      ? name.substr(0, name.rfind('['))
                      : name,
          .work_dir = facts.work_dir(),
          .user = user};
}

}  // namespace jobtop

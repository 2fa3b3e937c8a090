#include "model/job_kinds.h"

namespace jobtop {

JobKind KindOf(const v1::Facts& facts) {
  // Snakemake's comment is rule_NAME, or rule_NAME_wildcards_VALUES.
  if (facts.comment().starts_with("rule_"))
    return {.name = facts.comment().substr(0, facts.comment().find("_wildcards"))};
  const std::string& name = facts.name();
  // Nextflow's name is nf-PROCESS_(TAG).
  if (name.starts_with("nf-"))
    return {.name = name.substr(0, std::min(name.find("_("), name.find(" (")))};
  // LSF adds the index to the names of an array's tasks.
  return {.name = facts.scheduler() == "lsf" && name.ends_with(']')
                      ? name.substr(0, name.rfind('['))
                      : name,
          .work_dir = facts.work_dir()};
}

}  // namespace jobtop

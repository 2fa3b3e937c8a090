// Gives jobtop's advice for jobs that a real Slurm holds, as if they had used what a test says.
//
//   advise squeue|sacct FILE
//
// Each line of FILE is a Run in JSON, with the job's id, its ending and its nodes' figures. All
// that concerns the job's request, allocation and limits is read from Slurm. Each line of the
// output is that job's Assessment in JSON.
#include <google/protobuf/util/json_util.h>

#include <fstream>
#include <iostream>

#include "common/status.h"
#include "model/advice/assess.h"
#include "model/run_totals.h"
#include "schedulers/slurm/slurm_scheduler.h"
#include "schedulers/slurm/slurm_traits.h"

namespace jobtop {
namespace {

absl::StatusOr<std::string> AdviseOn(const Scheduler& slurm, bool from_sacct,
                                     const std::string& line) {
  v1::Run run;
  if (!google::protobuf::util::JsonStringToMessage(line, &run).ok())
    return absl::InvalidArgumentError("a line is not a Run in JSON");
  const JobReference job{.id = run.facts().job_id()};
  ASSIGN_OR_RETURN(std::vector<v1::Facts> found,
                   from_sacct ? slurm.FindAccounted(job) : slurm.FindJob(job));
  if (found.size() != 1) return absl::NotFoundError("Slurm does not have job " + job.id);
  v1::Facts& facts = found[0];
  RETURN_IF_ERROR(slurm.AddDetails(facts));
  facts.MergeFrom(run.facts());
  *run.mutable_facts() = facts;
  ReconcileAllocation(run);
  AddUpNodes(run);

  v1::Assessment assessment = Assess(run, {}, kSlurmTraits);
  v1::Change all;
  for (const v1::Advice& advice : assessment.advice()) all.MergeFrom(advice.change());
  for (v1::Advice& advice : *assessment.mutable_advice()) {
    for (const std::string& directive : slurm.Directives(run.facts(), advice.change(), all))
      advice.add_directives(directive);
  }
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(assessment, &json).ok())
    return absl::InternalError("the assessment cannot be written as JSON");
  return json;
}

}  // namespace
}  // namespace jobtop

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (arguments.size() != 3) return 2;
  const jobtop::SlurmScheduler slurm({});
  std::ifstream runs(arguments[2]);
  for (std::string line; std::getline(runs, line);) {
    const absl::StatusOr<std::string> json = jobtop::AdviseOn(slurm, arguments[1] == "sacct", line);
    if (!json.ok()) {
      std::cerr << json.status() << "\n";
      return 1;
    }
    std::cout << *json << "\n";
  }
  return 0;
}

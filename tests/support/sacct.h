#pragma once

#include <string>
#include <utility>
#include <vector>

#include "common/status.h"
#include "schedulers/slurm/slurm_records.h"

namespace jobtop {

// Gives a whole output to SacctParser, and returns the runs in it.
inline absl::StatusOr<std::vector<v1::Facts>> ParseSacct(
    absl::string_view output, const std::string& separator,
    absl::string_view column_list = kSacctColumns) {
  std::vector<v1::Facts> jobs;
  SacctParser parser(separator, column_list,
                     [&jobs](v1::Facts facts) { jobs.push_back(std::move(facts)); });
  RETURN_IF_ERROR(parser.Finish(output));
  return jobs;
}

}  // namespace jobtop

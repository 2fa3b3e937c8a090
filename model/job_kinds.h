#pragma once

#include <string>

#include <tuple>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// What the jobs of one step of a pipeline have in common.
struct JobKind {
  std::string name;
  std::string work_dir;  // Empty where a pipeline gives each job its own.

  bool operator<(const JobKind& other) const {
    return std::tie(name, work_dir) < std::tie(other.name, other.work_dir);
  }
};

JobKind KindOf(const v1::Facts& facts);

}  // namespace jobtop

#pragma once

#include <string>
#include <tuple>

#include "jobtop/v1/run.pb.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// What the jobs of one step of a pipeline have in common.
struct JobKind {
  std::string name;
  std::string work_dir;  // Empty where a pipeline gives each job its own.
  std::string user;

  bool operator<(const JobKind& other) const {
    return std::tie(name, work_dir, user) < std::tie(other.name, other.work_dir, other.user);
  }
};

// `user` names the job's owner, for whom the facts may have only a number.
JobKind KindOf(const v1::Facts& facts, const std::string& user, const SchedulerTraits& scheduler);

}  // namespace jobtop

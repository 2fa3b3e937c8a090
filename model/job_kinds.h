// Tells which jobs do the same kind of work, so that one request can be suggested for them.
#pragma once

#include <string>
#include <tuple>

#include "jobtop/v1/run.pb.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// What the jobs of one kind, such as one step of a pipeline, have in common.
struct JobKind {
  std::string name;
  std::string work_dir;  // Empty for a pipeline, which gives each job a folder of its own.
  std::string user;

  bool operator<(const JobKind& other) const {
    return std::tie(name, work_dir, user) < std::tie(other.name, other.work_dir, other.user);
  }
};

// Returns the job's kind. `user` is the owner's name, since the facts may have only a user id.
JobKind KindOf(const v1::Facts& facts, const std::string& user, const SchedulerTraits& scheduler);

}  // namespace jobtop

#pragma once

#include <vector>

#include "daemon/sampling/processes/process_group.h"
#include "jobtop/v1/part.pb.h"
#include "schedulers/job_layout.h"

namespace jobtop {

// Records when each of a job's steps began and ended on this node, and the role that those steps
// give the part. All times are on the wall clock.
class StepTracker {
 public:
  // `groups` are the job's places at `time`. `new_places` were made since the last call, and may
  // be gone again: a step can come and go between two samples, and the script's step tells which
  // node is the job's first.
  void Update(const std::vector<ProcessGroup>& groups, const std::vector<Place>& new_places,
              double time);

  // Makes the part a leader, because the job's environment shows that its script runs here, though
  // no step says so.
  void NoteRunsScript() { role_ = v1::ROLE_LEADER; }

  // Ends the steps that are still running.
  void Close(double time);

  v1::Role role() const { return role_; }
  int step_count() const { return steps_.size(); }

  void Describe(v1::Part& part) const;
  void Restore(const v1::Part& part);

 private:
  v1::Role role_ = v1::ROLE_UNSPECIFIED;
  google::protobuf::RepeatedPtrField<v1::Step> steps_;
};

}  // namespace jobtop

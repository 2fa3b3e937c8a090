#pragma once

#include "schedulers/job_layout.h"

namespace jobtop {

// LSF. Without cgroups, a job is what sbatchd or res starts. With them, it is each
// lsf/CLUSTER/job.ID.NUMBER.TIME, where ID is "42" or "42[2]".
class LsfLayout final : public JobLayout {
 public:
  std::string scheduler() const override { return "lsf"; }
  std::optional<JobName> MatchJob(const std::vector<absl::string_view>& path) const override;
  Place PlaceOf(const std::vector<absl::string_view>& path) const override;
  bool IsHelper(const Place& place, absl::string_view name, uid_t uid) const override;
  std::optional<v1::Claims> ClaimsIn(absl::string_view environment) const override;
  bool runs_root_among_tasks() const override { return true; }
  bool IsLauncher(absl::string_view program) const override;
  std::optional<Launched> Identify(const Launch& launch) const override;
  bool leaves_empty_cgroups() const override { return true; }
};

}  // namespace jobtop

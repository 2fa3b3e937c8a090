#pragma once

#include "schedulers/job_layout.h"

namespace jobtop {

// Grid Engine. Nodes call a job NUMBER.TASK, with task 1 outside arrays. Without cgroups, a job is
// what its shepherds start, and whatever has their extra groups. With them:
//   Univa and Altair        UGE/J.T
//   daimh/sge               system.slice/sge-J.T.{scope or service}
//   Open Cluster Scheduler  P-jobs.slice/{P.J[.T].scope or P-jobs-J[.T].slice}
class GeLayout final : public JobLayout {
 public:
  std::string scheduler() const override { return "gridengine"; }
  std::optional<JobName> MatchJob(const std::vector<absl::string_view>& path) const override;
  Place PlaceOf(const std::vector<absl::string_view>& path) const override;
  bool IsHelper(const Place& place, absl::string_view name, uid_t uid) const override;
  std::optional<v1::Claims> ClaimsIn(absl::string_view environment) const override;
  bool runs_root_among_tasks() const override { return true; }
  bool IsLauncher(absl::string_view program) const override;
  std::optional<Launched> Identify(const Launch& launch) const override;
  std::string SpoolOf(absl::string_view program) const override {
    return program == "sge_execd" ? "active_jobs" : "";
  }
};

}  // namespace jobtop

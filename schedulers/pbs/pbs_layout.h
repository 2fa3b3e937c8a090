#pragma once

#include "schedulers/job_layout.h"

namespace jobtop {

// PBS and Torque. Without cgroups, a job is what pbs_mom starts. With them:
//   PBS 18, 19     pbspro/ID or pbspro.slice/pbspro-ID.slice
//   PBS 20 and on  PREFIX.service/jobid/ID, or on v2 PREFIX.service/jobs/NUMBER[.N]
//   Torque         torque/ID
class PbsLayout final : public JobLayout {
 public:
  std::string scheduler() const override { return "pbs"; }
  std::optional<JobName> MatchJob(const std::vector<absl::string_view>& path) const override;
  Place PlaceOf(const std::vector<absl::string_view>& path) const override;
  bool IsHelper(const Place& place, absl::string_view name, uid_t uid) const override;
  std::optional<v1::Claims> ClaimsIn(absl::string_view environment) const override;
  bool runs_root_among_tasks() const override { return true; }
  bool IsLauncher(absl::string_view program) const override;
  std::optional<Launched> Identify(const Launch& launch) const override;
  std::string SettleId(const JobName& name, const v1::Claims& claims) const override;
  std::string SpoolOf(absl::string_view /*program*/) const override { return "jobs"; }
};

}  // namespace jobtop

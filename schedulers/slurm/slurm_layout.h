#pragma once

#include "absl/strings/match.h"
#include "schedulers/job_layout.h"

namespace jobtop {

// Slurm's cgroups:
//   v1  slurm[_NODE]/uid_U/job_J/step_S[/task_T]
//   v2  [NODE_]slurmstepd.scope/{job_J or SLUID}/step_S/{slurm or user/task_T}
class SlurmLayout final : public JobLayout {
 public:
  std::string scheduler() const override { return "slurm"; }
  std::optional<JobName> MatchJob(const std::vector<absl::string_view>& path) const override;
  Place PlaceOf(const std::vector<absl::string_view>& path) const override;
  bool IsHelper(const Place& place, absl::string_view name, uid_t uid) const override;
  std::optional<std::string> JobIdInTitle(absl::string_view title) const override;
  std::optional<v1::Claims> ClaimsIn(absl::string_view environment) const override;
  std::optional<std::string> JobIdIn(absl::string_view environment) const override;
  bool IsLauncher(absl::string_view program) const override {
    return absl::StartsWith(program, "slurmstepd");
  }
  std::optional<Launched> Identify(const Launch& launch) const override;
  std::optional<v1::Rank> RankIn(const Place& place, absl::string_view environment) const override;
};

}  // namespace jobtop

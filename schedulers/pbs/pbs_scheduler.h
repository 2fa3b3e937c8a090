#pragma once

#include "schedulers/queries.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// OpenPBS, PBS Pro and Torque, through qstat.
class PbsScheduler final : public Scheduler {
 public:
  explicit PbsScheduler(double timeout_seconds);

  std::string name() const override { return "pbs"; }
  std::string title() const override { return "PBS"; }
  std::optional<std::string> FindCommand() const override { return commands_.Find("qstat"); }
  bool IsConfigured() const override;
  std::optional<JobReference> ParseJobId(absl::string_view typed) const override;
  absl::StatusOr<std::vector<v1::Facts>> FindJob(const JobReference& job) const override;
  absl::StatusOr<std::vector<v1::Facts>> ListJobs(std::optional<uid_t> uid) const override;
  absl::Status AddDetails(v1::Facts& facts) const override;
  std::optional<OwnJob> FindOwnJob() const override;
  std::vector<std::string> Directives(const v1::Facts& facts, const v1::Change& change,
                                      const v1::Change& all) const override;
  bool HasNode(const std::string& name) const override;
  std::vector<v1::Diagnosis> Diagnose() const override;
  std::vector<v1::Diagnosis> DiagnoseNode(const std::string& host) const override;
  absl::StatusOr<std::vector<SchedulerHost>> ListHosts() const override;

 private:
  absl::StatusOr<std::vector<v1::Facts>> FindJobs(const std::vector<std::string>& job_ids) const;
  bool IsTorque() const;
  std::string Home() const;

  // `problems` gets what qstat said of the ids that it does not list.
  absl::StatusOr<std::vector<v1::Facts>> Qstat(const std::vector<std::string>& selection,
                                               std::string& problems) const;

  SchedulerCommands commands_;
};

}  // namespace jobtop

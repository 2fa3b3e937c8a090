#pragma once

#include "schedulers/queries.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Asks a scheduler of the Grid Engine family through qstat, qacct, qconf and qhost.
class GeScheduler final : public Scheduler {
 public:
  explicit GeScheduler(double timeout_seconds);

  std::string name() const override { return "gridengine"; }
  std::string title() const override { return "Grid Engine"; }
  std::optional<std::string> FindCommand() const override { return commands_.Find("qstat"); }
  bool IsConfigured() const override;
  std::optional<JobReference> ParseJobId(absl::string_view typed) const override;
  absl::StatusOr<std::vector<v1::Facts>> FindJob(const JobReference& job) const override;
  absl::StatusOr<std::vector<v1::Facts>> FindAccounted(const JobReference& job) const override;
  absl::StatusOr<std::vector<v1::Facts>> ListRunningJobs(uid_t uid) const override;
  absl::StatusOr<std::vector<v1::Facts>> ListJobs(std::optional<uid_t> uid) const override;
  absl::Status AddDetails(v1::Facts& facts) const override;
  std::optional<OwnJob> FindOwnJob() const override;
  std::vector<std::string> Directives(const v1::Facts& facts, const v1::Change& change,
                                      const v1::Change& all) const override;
  std::vector<std::string> ArrayDirectives(const v1::Facts& facts,
                                           const std::vector<uint32_t>& tasks) const override;
  bool HasNode(const std::string& name) const override;
  std::vector<v1::Diagnosis> Diagnose() const override;
  std::vector<v1::Diagnosis> DiagnoseNode(const std::string& host) const override;
  absl::StatusOr<std::vector<SchedulerHost>> ListHosts() const override;
  bool OwnsCommand() const override;
  bool forgets_ended_jobs() const override { return true; }
  bool forgets_ended_tasks() const override { return true; }

 private:
  // The qmaster's words when it refuses a host.
  static constexpr absl::string_view kNoSubmitHost = "is neither submit nor admin host";

  // Returns one entry with what holds for all tasks of the job, or none if the qmaster does not
  // know the job.
  absl::StatusOr<std::vector<v1::Facts>> Describe(const std::string& number) const;

  // Lists jobs with qstat. `user` can be "*", and `states` is a value for qstat's -s.
  absl::StatusOr<std::vector<v1::Facts>> List(const std::string& user,
                                              const std::string& states) const;

  // Checks the epilog of each queue. This fails if the queues cannot be read.
  absl::StatusOr<std::vector<v1::Diagnosis>> DiagnoseEpilogs() const;

  SchedulerCommands commands_;
};

}  // namespace jobtop

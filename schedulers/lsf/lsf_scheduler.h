#pragma once

#include "schedulers/lsf/lsf_output.h"
#include "schedulers/queries.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Asks LSF through bjobs, bacct, bqueues, bhosts and bparams.
class LsfScheduler final : public Scheduler {
 public:
  explicit LsfScheduler(double timeout_seconds);

  std::string name() const override { return "lsf"; }
  std::string title() const override { return "LSF"; }
  std::optional<std::string> FindCommand() const override { return commands_.Find("bjobs"); }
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

 private:
  absl::StatusOr<LsfMemoryRules> MemoryRules() const;

  // Returns the jobs that bjobs or bacct printed, or why the command failed.
  absl::StatusOr<std::vector<v1::Facts>> JobsIn(absl::string_view command,
                                                const CommandResult& result) const;

  absl::StatusOr<std::vector<v1::Facts>> Bjobs(const std::vector<std::string>& selection) const;

  SchedulerCommands commands_;
};

}  // namespace jobtop

#pragma once

#include "schedulers/queries.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Asks OpenPBS, PBS Pro or Torque through qstat, qselect and pbsnodes.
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
  absl::StatusOr<std::vector<v1::Facts>> ListRunningJobs(uid_t uid) const override;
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
  bool forgets_ended_tasks() const override { return true; }

 private:
  struct QstatResult {
    std::vector<v1::Facts> jobs;
    CommandResult result;  // The command's errors say why ids are missing.
  };

  // Returns a value in pbs.conf, or "" if there is none.
  static std::string Setting(absl::string_view name);

  bool IsTorque() const;

  // Returns the folder in which pbs_mom keeps its epilogue and its copies of the hooks.
  std::string MomFolder() const;

  // Runs `qstat -f` with more options and ids. An id that the server does not show is no failure.
  absl::StatusOr<QstatResult> Qstat(const SchedulerCommands::Words& selection,
                                    bool has_many_ids = false) const;

  // Returns the job with exactly this id, from the server's history if the job has finished. This
  // fails if the caller is root and the server hides the job.
  absl::StatusOr<std::vector<v1::Facts>> FindExactly(const std::string& id) const;

  // Returns the user's current jobs that qselect picks with these options.
  absl::StatusOr<std::vector<v1::Facts>> Select(uid_t uid, SchedulerCommands::Words options) const;

  SchedulerCommands commands_;
};

}  // namespace jobtop

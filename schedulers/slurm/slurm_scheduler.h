#pragma once

#include "common/subprocess.h"
#include "schedulers/answer_cache.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Asks Slurm through squeue and scontrol, whose text is steadier across releases than libslurm.
class SlurmScheduler final : public Scheduler {
 public:
  explicit SlurmScheduler(double timeout_seconds) : timeout_seconds_(timeout_seconds) {}

  std::string name() const override { return "slurm"; }
  std::string title() const override { return "Slurm"; }
  std::optional<std::string> FindCommand() const override { return FindProgram("squeue"); }
  bool IsConfigured() const override;
  std::optional<JobReference> ParseJobId(absl::string_view typed) const override;
  absl::StatusOr<std::vector<v1::Facts>> FindJob(const JobReference& job) const override;
  absl::StatusOr<std::vector<v1::Facts>> ListJobs(std::optional<uid_t> uid) const override;
  absl::StatusOr<std::vector<v1::Facts>> FindJobs(
      const std::vector<std::string>& job_ids) const override;
  void AddDetails(v1::Facts& facts) const override;
  std::optional<OwnJob> FindOwnJob() const override;
  std::vector<std::string> Directives(const v1::Facts& facts, const v1::Change& change,
                                      const v1::Change& all) const override;
  absl::StatusOr<std::vector<uint32_t>> FindGpus(const std::string& job_id,
                                                 const std::string& host) const override;
  bool HasNode(const std::string& name) const override;
  std::vector<v1::Diagnosis> Diagnose() const override;
  std::map<std::string, std::string> FindAddresses(
      const std::vector<std::string>& hosts) const override;

 private:
  absl::StatusOr<CommandResult> Run(std::vector<std::string> arguments) const;
  absl::StatusOr<std::vector<v1::Facts>> Squeue(const std::vector<std::string>& selection) const;

  // The latest attempts that the accounting database has. Empty if there is none.
  std::vector<v1::Facts> Sacct(const JobReference& job) const;

  // For what seldom changes. "" if it fails.
  std::string CachedOutput(const std::vector<std::string>& arguments, double key = 0) const;

  // Costs a second query, and only for a job whose hosts' shares squeue leaves open.
  void AddHostShares(v1::Facts& facts) const;

  double timeout_seconds_;
  mutable AnswerCache answers_;
};

}  // namespace jobtop

#pragma once

#include "common/config.h"
#include "schedulers/queries.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Asks Slurm through its commands, whose text is steadier across releases than libslurm.
class SlurmScheduler final : public Scheduler {
 public:
  explicit SlurmScheduler(const Config::Scheduler& config);

  std::string name() const override { return "slurm"; }
  std::string title() const override { return "Slurm"; }
  std::optional<std::string> FindCommand() const override { return commands_.Find("squeue"); }
  bool IsConfigured() const override;
  std::optional<JobReference> ParseJobId(absl::string_view typed) const override;
  absl::StatusOr<std::vector<v1::Facts>> FindJob(const JobReference& job) const override;
  absl::StatusOr<std::vector<v1::Facts>> FindAccounted(const JobReference& job) const override;
  absl::Status ReadAccounted(const JobReference& job,
                             const std::function<void(v1::Facts)>& sink) const override;
  absl::StatusOr<std::vector<v1::Facts>> FindManyEnded(
      const std::vector<std::string>& job_ids) const override;
  absl::StatusOr<std::vector<v1::Facts>> ListJobs(std::optional<uid_t> uid) const override;
  absl::Status AddDetails(v1::Facts& facts) const override;
  absl::Status AddQosLimits(v1::Facts& facts) const override;
  std::optional<OwnJob> FindOwnJob() const override;
  std::vector<std::string> Directives(const v1::Facts& facts, const v1::Change& change,
                                      const v1::Change& all) const override;
  absl::StatusOr<std::vector<uint32_t>> FindGpus(const std::string& job_id,
                                                 const std::string& host) const override;
  bool names_gpus() const override { return true; }
  bool NumbersGpusByDeviceFile(const std::string& host) const override;
  std::vector<std::string> ArrayDirectives(const v1::Facts& facts,
                                           const std::vector<uint32_t>& tasks) const override;
  bool HasNode(const std::string& name) const override;
  absl::StatusOr<std::vector<SchedulerHost>> ListHosts() const override;
  absl::StatusOr<ClusterSize> FindClusterSize() const override;
  absl::StatusOr<std::map<std::string, std::string>> FindAddresses(
      const std::vector<std::string>& hosts) const override;
  std::vector<v1::Diagnosis> Diagnose() const override;
  std::vector<v1::Diagnosis> DiagnoseNode(const std::string& host) const override;
  bool forgets_ended_tasks() const override { return true; }

 private:
  absl::StatusOr<std::vector<v1::Facts>> Squeue(const std::vector<std::string>& selection) const;

  // Runs sacct for `ids`, which are separated by commas. The error is Unimplemented if the site has
  // no accounting database.
  absl::StatusOr<std::vector<v1::Facts>> Sacct(const std::string& ids) const;
  absl::Status ReadSacct(const std::string& ids, const std::function<void(v1::Facts)>& sink) const;

  // Adds the CPUs and memory on each host. This costs a second query, but only for a job for which
  // squeue's output does not settle them.
  void AddHostAllocations(v1::Facts& facts) const;

  // Narrows `limits` to those of a QOS. This does nothing for an empty name, or at a site that does
  // not enforce the limits of a QOS.
  absl::Status ApplyQos(const std::string& name, v1::QueueLimits& limits) const;

  // Checks that finished jobs can be looked up. `config` is the output of `scontrol show config`.
  v1::Diagnosis DiagnoseAccounting(const std::string& config) const;

  const std::string cluster_;  // Empty for this host's own cluster.
  SchedulerCommands commands_;
};

}  // namespace jobtop

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gather/cluster.h"
#include "gather/gather_runs.h"
#include "gather/job_locator.h"

namespace jobtop {

// The sources of a job for a command, which can ask them all.
class CommandSources final : public JobSources {
 public:
  // The arguments must outlive this object. With a query, nodes send processes, and otherwise
  // commands and timelines.
  CommandSources(const Cluster& cluster, const JobReference& job, const v1::ProcessQuery* query);

  const Scheduler* scheduler() const override { return cluster_.scheduler(); }
  FactsList AskController() override;
  absl::Status AskAccounting(const std::function<void(v1::Facts)>& sink) override;
  absl::Status ReadArchive(const std::vector<std::string>& job_ids,
                           const AnswerSink& sink) override;
  void AskNodes(const std::vector<v1::Facts>& attempts, const AnswerSink& sink) override;
  void SearchNodes(std::optional<uid_t> owner, const AnswerSink& sink) override;
  void AskNodesForKeptStacks(const std::vector<v1::Facts>& attempts,
                             const AnswerSink& sink) override;
  void AskArchiveForKeptStacks(const std::vector<std::string>& job_ids,
                               const AnswerSink& sink) override;
  absl::Status AddDetails(v1::Facts& facts) override;
  std::vector<v1::Facts> ListJobsOf(uid_t owner) override;

  // Has the nodes take stacks too. This needs a query.
  void AskForStacks() { asks_for_stacks_ = true; }

  // The nodes that did not answer a search, and why.
  const std::vector<std::string>& unsearched() const { return unsearched_; }

  // The archive's error if it does not hold the cluster, which is no failure of that source.
  const absl::Status& unknown_cluster() const { return unknown_cluster_; }

 private:
  bool controller_is_down() const { return current_ && !current_->ok(); }
  // Only its own controller can say where the hosts of another cluster are.
  bool may_ask_nodes() const {
    return !is_other_cluster_ || (scheduler() != nullptr && !controller_is_down());
  }
  void ReadParts(JobPlan plan, const AnswerSink& sink) const;
  std::vector<NodeAddress> NodesToSearch() const;

  const Cluster& cluster_;
  const JobLocator locator_;
  const JobReference& job_;
  const v1::ProcessQuery* query_;
  const bool is_other_cluster_;
  std::optional<FactsList> current_;
  std::vector<std::string> unsearched_;
  absl::Status unknown_cluster_;
  bool asks_for_stacks_ = false;
  bool has_given_parts_ = false;
  bool socket_is_no_node_ = false;
};

}  // namespace jobtop

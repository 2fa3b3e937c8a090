// Joins the scheduler's facts and the nodes' parts into runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "jobtop/v1/node_service.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/attempts.h"
#include "model/node_answers.h"

namespace jobtop {

// Returns the facts that the jobs' first nodes have stored.
std::vector<v1::Facts> StoredFacts(const std::vector<NodeAnswer>& answers);

// Merges nodes' parts into runs. The answers must outlive the builder and every NodePart that it
// returns.
class RunBuilder {
 public:
  explicit RunBuilder(const std::vector<NodeAnswer>& answers);

  // Returns the run of the attempt that `facts` describe.
  v1::Run Build(const v1::Facts& facts) const;

  // Returns a run for each of `known`, which must have started, and for every other attempt in the
  // answers, the oldest first. The parts of those other attempts are grouped by their times alone,
  // and a node that did not answer counts as missing from each attempt that may have used it.
  std::vector<v1::Run> BuildAll(const std::vector<v1::Facts>& known) const;

  // Calls BuildAll with the facts that the nodes have stored.
  std::vector<v1::Run> Infer() const;

  // Returns the attempts of the same job and owner that came before `facts`, the oldest first.
  std::vector<v1::Run> InferEarlier(const v1::Facts& facts) const;

  // Returns the parts from which `run` was built.
  NodeParts PartsOf(const v1::Run& run) const;

 private:
  const NodeParts& PartsWithId(const std::string& job_id) const;
  v1::Run BuildFromParts(v1::Facts facts, const NodeParts& parts) const;
  void InferAttempts(const NodeParts& parts, std::vector<v1::Run>& runs) const;
  void AddOtherNodes(const NodeParts& parts, v1::Run& run) const;
  void AddUntracked(const NodeParts& parts, v1::Run& run) const;
  void DescribeEmptyNode(const v1::Facts& facts, bool seen_elsewhere, v1::RunNode& node) const;

  const std::vector<NodeAnswer>& answers_;
  absl::flat_hash_map<absl::string_view, const NodeAnswer*> answer_of_node_;
  std::multimap<std::string, const v1::Facts*> stored_facts_;
  std::map<std::string, NodeParts> parts_of_job_;  // Each list is in order of start.
};

}  // namespace jobtop

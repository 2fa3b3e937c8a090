#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "jobtop/v1/node_service.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/attempts.h"

namespace jobtop {

// What one node said, or why it said nothing.
struct NodeAnswer {
  std::string name;
  absl::StatusOr<v1::NodeReport> report;
};

// Takes from an earlier answer the nodes that a scheduler has since forgotten.
void KeepHosts(const v1::Facts& earlier, v1::Facts& facts);

// Merges nodes' parts into runs. The answers must outlive it and the NodeParts that it returns.
class RunBuilder {
 public:
  explicit RunBuilder(const std::vector<NodeAnswer>& answers);

  // The attempt that the scheduler describes.
  v1::Run Build(const v1::Facts& facts) const;

  // Every attempt of every job in the answers, the oldest first. Those without stored facts are
  // grouped by times alone, and a node that did not answer counts as missing from each.
  std::vector<v1::Run> Infer() const;

  // The attempts of the same job and owner that came before `facts`, the oldest first.
  std::vector<v1::Run> InferEarlier(const v1::Facts& facts) const;

  // The facts, completed by what the job's first node has stored.
  v1::Facts WithStored(v1::Facts facts) const;

  // The parts that `run` was built from.
  std::vector<NodePart> PartsOf(const v1::Run& run) const;

 private:
  const std::vector<NodePart>& PartsWithId(const std::string& job_id) const;
  const v1::Facts* StoredFactsOf(const v1::Part& part) const;
  void AddUnusedNodes(const std::vector<NodePart>& parts, v1::Run& run) const;
  void AddUntracked(const std::vector<NodePart>& parts, v1::Run& run) const;
  void DescribeEmptyNode(const v1::Facts& facts, bool seen_elsewhere, v1::RunNode& node) const;

  const std::vector<NodeAnswer>& answers_;
  std::map<std::string, const NodeAnswer*> answer_of_node_;
  std::multimap<std::string, const v1::Facts*> stored_facts_;
  std::map<std::string, std::vector<NodePart>> parts_of_job_;  // Each in order of start.
};

}  // namespace jobtop

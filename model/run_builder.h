#pragma once

#include <map>
#include <string>
#include <vector>

#include "jobtop/v1/node_service.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/attempts.h"
#include "model/node_answers.h"

namespace jobtop {

// The facts that the jobs' first nodes have stored.
std::vector<v1::Facts> StoredFacts(const std::vector<NodeAnswer>& answers);

// Merges nodes' parts into runs. The answers must outlive it and the NodeParts that it returns.
class RunBuilder {
 public:
  explicit RunBuilder(const std::vector<NodeAnswer>& answers);

  // The attempt that the scheduler describes.
  v1::Run Build(const v1::Facts& facts) const;

  // A run for each of `known`, which are attempts that have started, and for every other attempt
  // in the answers, the oldest first. The others are grouped by their times alone, and a node that
  // did not answer counts as missing from each that may have had it.
  std::vector<v1::Run> BuildAll(const std::vector<v1::Facts>& known) const;

  // The same, where only the facts that the nodes have stored are known.
  std::vector<v1::Run> Infer() const;

  // The attempts of the same job and owner that came before `facts`, the oldest first.
  std::vector<v1::Run> InferEarlier(const v1::Facts& facts) const;

  // The parts that `run` was built from.
  std::vector<NodePart> PartsOf(const v1::Run& run) const;

 private:
  const std::vector<NodePart>& PartsWithId(const std::string& job_id) const;
  v1::Run BuildFromParts(v1::Facts facts, const Parts& parts) const;
  void InferAttempts(const Parts& parts, std::vector<v1::Run>& runs) const;
  void AddOtherNodes(const Parts& parts, v1::Run& run) const;
  void AddUntracked(const std::vector<NodePart>& parts, v1::Run& run) const;
  void DescribeEmptyNode(const v1::Facts& facts, bool seen_elsewhere, v1::RunNode& node) const;

  const std::vector<NodeAnswer>& answers_;
  std::map<std::string, const NodeAnswer*> answer_of_node_;
  std::multimap<std::string, const v1::Facts*> stored_facts_;
  std::map<std::string, std::vector<NodePart>> parts_of_job_;  // Each in order of start.
};

}  // namespace jobtop

// Adds up the details of many nodes' reports, so that a tree of calls need not carry them all.
//
// Each node keeps a report of its own, with its figures. What grows with the job's length or with
// its processes goes into the pool: timelines, commands, steps, folds, ranks, stacks and rows of
// processes. Runs and frames that are built from pooled reports equal those built from whole ones.
// Only their phases can differ a little, because those are merged within a bound on every level.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "jobtop/v1/node_service.pb.h"
#include "model/commands.h"
#include "model/live_ranks.h"
#include "model/node_answers.h"
#include "model/phases.h"
#include "model/process_folds.h"

namespace jobtop {

// Builds a pool from reports and from smaller pools, which must be added in the nodes' order.
class PoolBuilder {
 public:
  // Only the parts of the job `job_id` are pooled. `query` chooses the rows of processes to keep.
  PoolBuilder(std::string job_id, v1::ProcessQuery query)
      : job_id_(std::move(job_id)), query_(std::move(query)) {}

  // Moves details out of a node's whole report. They stay there if the node has several parts that
  // may belong to one attempt, because those add up differently than nodes do.
  void TakeFrom(const std::string& node, bool keeps_processes, v1::NodeReport& report);

  void Add(const v1::Pool& pool);

  v1::Pool Build();

 private:
  // The sums over parts that are certain to belong to the same attempt.
  struct Sums {
    v1::PooledParts parts;  // Without its commands, folds and ranks.
    CommandTable commands;
    PhaseTable phases;
    FoldTally folds;
    RankTally ranks;
  };

  Sums& SumsFor(const std::string& node, const v1::Part& part);
  void TakeProcesses(const std::string& node, v1::PartView& view, Sums& sums);

  const std::string job_id_;
  const v1::ProcessQuery query_;
  // The key is the second in which the parts began, their scheduler and their owner.
  std::map<std::tuple<double, std::string, std::optional<uint32_t>>, Sums> sums_;
  std::vector<v1::PooledProcess> processes_;
};

// Puts a pool back into the answers from which it was taken, for RunBuilder to read. Each row
// returns to its own part, and each sum goes to the first of its parts.
void Unpool(const v1::Pool& pool, std::vector<NodeAnswer>& answers);

}  // namespace jobtop

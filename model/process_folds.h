// Adds up the figures of folds. A fold is one row that stands for several similar processes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "jobtop/v1/pool.pb.h"

namespace jobtop {

// A fold with no more than this many processes also lists each of them.
inline constexpr uint32_t kListedMembers = 8;

// Each of these adds to the fold's figures, and leaves its members for the caller to choose.
void AddToFold(const v1::Process& process, v1::ProcessFold& fold);
void AddToFold(const v1::ProcessFold& other, v1::ProcessFold& fold);

// Orders a fold's members so that the likeliest straggler comes first: the process that waits least
// and, among those that do not wait, the one with the lowest CPU use. A process whose CPU use is
// unknown comes last.
bool IsSlower(const v1::Process& a, const v1::Process& b);

// Returns the process's step, or "login" if the process came from a login to the node.
std::string StepLabel(const v1::Process& process);

// Merges the folds of several nodes by their keys. A fold that has no members is ignored.
class FoldTally {
 public:
  void Add(const std::string& node, const v1::ProcessFold& fold);
  void Add(const v1::PooledFold& other);

  // Returns the folds in order of their keys, and leaves the tally empty.
  std::vector<v1::PooledFold> TakeFolds();

 private:
  std::map<std::string, v1::PooledFold> folds_;
};

}  // namespace jobtop

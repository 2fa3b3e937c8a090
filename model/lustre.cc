#include "model/lustre.h"

#include <algorithm>
#include <numeric>

namespace jobtop {
namespace {

v1::Transfers TransfersOf(const TransferCounters& counters) {
  v1::Transfers transfers;
  transfers.set_requests(counters.requests);
  transfers.set_bytes(counters.bytes);
  if (counters.least_bytes > counters.most_bytes) return transfers;
  transfers.set_least_bytes(counters.least_bytes);
  transfers.set_most_bytes(counters.most_bytes);
  return transfers;
}

void AddTransfers(const v1::Transfers& other, v1::Transfers& total) {
  total.set_requests(total.requests() + other.requests());
  total.set_bytes(total.bytes() + other.bytes());
  if (!other.has_least_bytes()) return;
  if (!total.has_least_bytes() || other.least_bytes() < total.least_bytes())
    total.set_least_bytes(other.least_bytes());
  total.set_most_bytes(std::max(total.most_bytes(), other.most_bytes()));
}

}  // namespace

void LustreTally::Add(const std::string& target, const LustreCounters& counters) {
  total_.Add(counters);
  if (const uint64_t bytes = counters.reads.bytes + counters.writes.bytes; bytes > 0)
    bytes_of_target_[target] += bytes;
}

uint64_t LustreTally::operations() const {
  return std::accumulate(total_.operations.begin(), total_.operations.end(), uint64_t{0});
}

v1::LustreUse LustreTally::Describe(size_t targets) const {
  v1::LustreUse use;
  *use.mutable_reads() = TransfersOf(total_.reads);
  *use.mutable_writes() = TransfersOf(total_.writes);
  for (size_t i = 0; i < total_.operations.size(); ++i) {
    if (total_.operations[i] == 0) continue;
    v1::OperationCount& operation = *use.add_operations();
    operation.set_name(std::string(kMetadataOperations[i]));
    operation.set_count(total_.operations[i]);
  }
  use.set_targets(std::max(targets, bytes_of_target_.size()));
  use.set_targets_used(bytes_of_target_.size());
  for (const auto& [target, bytes] : bytes_of_target_) {
    if (bytes <= use.busiest_target_bytes()) continue;
    use.set_busiest_target(target);
    use.set_busiest_target_bytes(bytes);
  }
  return use;
}

void AddLustre(const v1::LustreUse& other, v1::LustreUse& total) {
  AddTransfers(other.reads(), *total.mutable_reads());
  AddTransfers(other.writes(), *total.mutable_writes());
  for (const v1::OperationCount& operation : other.operations()) {
    auto& all = *total.mutable_operations();
    const auto same = std::find_if(all.begin(), all.end(), [&operation](const auto& each) {
      return each.name() == operation.name();
    });
    if (same == all.end()) {
      *all.Add() = operation;
    } else {
      same->set_count(same->count() + operation.count());
    }
  }
  total.set_targets(total.targets() + other.targets());
  total.set_targets_used(total.targets_used() + other.targets_used());
  total.set_client_nodes(total.client_nodes() + other.client_nodes());
  if (other.busiest_target_bytes() <= total.busiest_target_bytes()) return;
  total.set_busiest_target(other.busiest_target());
  total.set_busiest_target_bytes(other.busiest_target_bytes());
}

uint64_t OperationsIn(const v1::LustreUse& use) {
  uint64_t sum = 0;
  for (const v1::OperationCount& operation : use.operations()) sum += operation.count();
  return sum;
}

uint64_t BytesIn(const v1::LustreUse& use) { return use.reads().bytes() + use.writes().bytes(); }

}  // namespace jobtop

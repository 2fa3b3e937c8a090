#include "model/process_folds.h"

#include <algorithm>
#include <tuple>

namespace jobtop {
namespace {

void AddToSpread(uint32_t count, double total, double least, double most, v1::Spread& spread) {
  if (count == 0) return;
  spread.set_least(spread.count() == 0 ? least : std::min(spread.least(), least));
  spread.set_most(std::max(spread.most(), most));
  spread.set_total(spread.total() + total);
  spread.set_count(spread.count() + count);
}

// Returns the waiting by which a member is ordered. A little counts as none, so that among
// processes that do not wait, the one that gets the least CPU time comes first. A busy process
// without a profile comes after those, but before all that are known to wait.
double WaitingInOrder(const v1::Process& process) {
  constexpr double kLittlePercent = 10;
  if (!process.has_waiting_percent()) return process.cpu_percent() < 50 ? 0 : kLittlePercent;
  return process.waiting_percent() > kLittlePercent ? process.waiting_percent() : 0;
}

void AddMember(const std::string& node, const v1::Process& member, v1::PooledFold& total) {
  auto& members = *total.mutable_fold()->mutable_members();
  auto& nodes = *total.mutable_member_nodes();
  int place = members.size();
  if (place == kListedMembers && !IsSlower(member, members[place - 1])) return;
  *members.Add() = member;
  *nodes.Add() = node;
  for (; place > 0 && IsSlower(member, members[place - 1]); --place) {
    members.SwapElements(place, place - 1);
    nodes.SwapElements(place, place - 1);
  }
  if (members.size() <= static_cast<int>(kListedMembers)) return;
  members.RemoveLast();
  nodes.RemoveLast();
}

void AddStepOfFold(const std::string& step, v1::PooledFold& total) {
  auto& steps = *total.mutable_steps();
  if (std::binary_search(steps.begin(), steps.end(), step)) return;
  *steps.Add() = step;
  std::sort(steps.begin(), steps.end());
}

// Adds the figures of a fold that spans `node_count` nodes, whose names `total` has already.
void AddFiguresOfNodes(const v1::ProcessFold& fold, uint32_t node_count, v1::PooledFold& total) {
  constexpr uint32_t kMostNamedNodes = 32;
  total.mutable_fold()->set_key(fold.key());
  AddToFold(fold, *total.mutable_fold());
  total.set_node_count(total.node_count() + node_count);
  if (total.node_count() > kMostNamedNodes) total.clear_nodes();
}

}  // namespace

void AddToFold(const v1::Process& process, v1::ProcessFold& fold) {
  const auto add = [](bool known, double value, v1::Spread* spread) {
    AddToSpread(known ? 1 : 0, value, value, value, *spread);
  };
  add(process.has_cpu_percent(), process.cpu_percent(), fold.mutable_cpu_percent());
  add(process.has_rss_bytes(), static_cast<double>(process.rss_bytes()), fold.mutable_rss_bytes());
  add(process.has_cpu_seconds(), process.cpu_seconds(), fold.mutable_cpu_seconds());
  add(process.has_read_bytes_per_second(), process.read_bytes_per_second(),
      fold.mutable_read_bytes_per_second());
  add(process.has_write_bytes_per_second(), process.write_bytes_per_second(),
      fold.mutable_write_bytes_per_second());
  add(process.has_threads(), process.threads(), fold.mutable_threads());
  if (process.has_gpu_memory_bytes())
    add(true, static_cast<double>(process.gpu_memory_bytes()), fold.mutable_gpu_memory_bytes());
  if (process.has_waiting_percent() && process.has_cpu_percent()) {
    const double waiting = std::min(process.waiting_percent(), process.cpu_percent());
    add(true, waiting, fold.mutable_waiting_percent());
    add(true, process.cpu_percent() - waiting, fold.mutable_working_percent());
  }
  fold.set_count(fold.count() + 1);
  if (process.state() == "R") fold.set_running(fold.running() + 1);
  if (process.state() == "D") fold.set_blocked(fold.blocked() + 1);
}

void AddToFold(const v1::ProcessFold& other, v1::ProcessFold& fold) {
  const auto add = [](const v1::Spread& from, v1::Spread* to) {
    AddToSpread(from.count(), from.total(), from.least(), from.most(), *to);
  };
  add(other.cpu_percent(), fold.mutable_cpu_percent());
  add(other.rss_bytes(), fold.mutable_rss_bytes());
  add(other.cpu_seconds(), fold.mutable_cpu_seconds());
  add(other.read_bytes_per_second(), fold.mutable_read_bytes_per_second());
  add(other.write_bytes_per_second(), fold.mutable_write_bytes_per_second());
  add(other.threads(), fold.mutable_threads());
  if (other.has_gpu_memory_bytes()) add(other.gpu_memory_bytes(), fold.mutable_gpu_memory_bytes());
  if (other.has_waiting_percent()) add(other.waiting_percent(), fold.mutable_waiting_percent());
  if (other.has_working_percent()) add(other.working_percent(), fold.mutable_working_percent());
  fold.set_count(fold.count() + other.count());
  fold.set_running(fold.running() + other.running());
  fold.set_blocked(fold.blocked() + other.blocked());
}

bool IsSlower(const v1::Process& a, const v1::Process& b) {
  const auto key = [](const v1::Process& each) {
    return std::tuple(!each.has_cpu_percent(), WaitingInOrder(each), each.cpu_percent(),
                      each.rank().number(), each.pid());
  };
  return key(a) < key(b);
}

std::string StepLabel(const v1::Process& process) {
  return process.login() ? "login" : process.step();
}

void FoldTally::Add(const std::string& node, const v1::ProcessFold& fold) {
  if (fold.members().empty()) return;
  v1::PooledFold& total = folds_[fold.key()];
  total.add_nodes(node);
  AddFiguresOfNodes(fold, 1, total);
  for (const v1::Process& member : fold.members()) {
    AddMember(node, member, total);
    AddStepOfFold(StepLabel(member), total);
  }
}

void FoldTally::Add(const v1::PooledFold& other) {
  const v1::ProcessFold& fold = other.fold();
  if (fold.members().empty() || fold.members_size() != other.member_nodes_size()) return;
  v1::PooledFold& total = folds_[fold.key()];
  total.mutable_nodes()->MergeFrom(other.nodes());
  AddFiguresOfNodes(fold, other.node_count(), total);
  for (int i = 0; i < fold.members_size(); ++i)
    AddMember(other.member_nodes(i), fold.members(i), total);
  for (const std::string& step : other.steps()) AddStepOfFold(step, total);
}

std::vector<v1::PooledFold> FoldTally::TakeFolds() {
  std::vector<v1::PooledFold> folds;
  folds.reserve(folds_.size());
  for (auto& [key, fold] : folds_) folds.push_back(std::move(fold));
  folds_.clear();
  return folds;
}

}  // namespace jobtop

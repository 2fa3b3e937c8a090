#include "views/stack_json.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "model/report/labels.h"

namespace jobtop {
namespace {

Json RankNumbers(const v1::StackGroup& group) {
  // Each rank has a thread in the group, so a longer list comes only from a faulty node.
  constexpr uint32_t kMostRanks = 1U << 22U;
  const size_t most = std::min(group.count(), kMostRanks);
  const v1::RankSet& ranks = group.ranks();
  Json numbers = Json::array();
  for (int i = 0; i < std::min(ranks.firsts_size(), ranks.lasts_size()); ++i) {
    for (uint64_t rank = ranks.firsts(i); rank <= ranks.lasts(i) && numbers.size() < most; ++rank)
      numbers.push_back(rank);
  }
  return numbers;
}

Json CallObject(const v1::Frame& frame) {
  Json object = Json::object();
  Put(object, "function", frame.function());
  Put(object, "module", frame.module());
  Put(object, "file", frame.file());
  if (frame.has_line()) object["line"] = frame.line();
  return object;
}

}  // namespace

Json StackGroupObject(const v1::StackGroup& group) {
  Json object = {{"count", group.count()}, {"ranks", RankNumbers(group)}};
  Put(object, "rank_group", group.ranks().group());
  Put(object, "name", group.command());
  if (group.has_pid()) object["pid"] = group.pid();
  std::vector<std::string> nodes(group.nodes().begin(), group.nodes().end());
  SortNodeNames(nodes);
  object["nodes"] = nodes;
  object["node_count"] = group.node_count();
  object["main_threads"] = group.main_threads();
  object["launchers"] = group.launchers();
  object["running"] = group.running();
  object["blocked"] = group.blocked();
  Put(object, "problem", group.problem());
  Json& frames = object["frames"] = Json::array();
  for (const v1::Frame& frame : group.frames()) frames.push_back(CallObject(frame));
  return object;
}

std::string StackReportJson(const StackReport& report, bool all_threads) {
  Json groups = Json::array();
  uint64_t hidden = 0;
  uint64_t omitted = 0;
  for (const JobStacks& entry : report.entries) {
    const ShownStacks shown = ChooseStackGroups(entry.stacks, all_threads);
    hidden += shown.hidden_threads;
    omitted += entry.stacks.omitted_threads();
    Json moment = {{"job_id", entry.job_id}, {"take_time", Rounded(entry.stacks.take_time())}};
    if (entry.stacks.reason() == v1::STACK_REASON_HANG) moment["reason"] = "hang";
    if (entry.stacks.reason() == v1::STACK_REASON_TIME_LIMIT) moment["reason"] = "time_limit";
    for (const v1::StackGroup* group : shown.groups) {
      groups.push_back(moment);
      groups.back().update(StackGroupObject(*group));
    }
  }
  return Dump({{"groups", std::move(groups)},
               {"hidden_threads", hidden},
               {"omitted_threads", omitted},
               {"missing_nodes", report.missing_nodes}});
}

}  // namespace jobtop

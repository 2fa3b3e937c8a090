#include "views/whereabouts_text.h"

#include "absl/strings/str_cat.h"
#include "model/report/whereabouts.h"
#include "views/stack_json.h"
#include "views/stack_text.h"

namespace jobtop {

Lines WhereaboutsLines(const v1::Run& run, const Line& lead, size_t columns) {
  constexpr size_t kMostStackLines = 8;
  const std::optional<Whereabouts> where = FindWhereabouts(run);
  if (!where) return {};
  Lines lines = Wrap(lead, where->text, columns);
  if (!where->stall_time || where->stacks == nullptr) return lines;
  Lines stacks = StackLines(BriefStacks(*where->stacks), {.width = columns - 2});
  const bool has_more = stacks.size() > kMostStackLines;
  if (has_more) stacks.resize(kMostStackLines - 1);
  if (has_more)
    stacks.emplace_back(absl::StrCat("'jobtop stack ", run.facts().display_id(), "' shows more."));
  for (const Line& line : stacks) lines.push_back(Line("  ").Append(line));
  return lines;
}

void PutWhereabouts(Json& object, const v1::Run& run) {
  const std::optional<Whereabouts> where = FindWhereabouts(run);
  if (!where) return;
  Put(object, "stalled_since_time", where->stall_time);
  object["whereabouts"] = where->text;
  if (where->stacks == nullptr) return;
  Json& kept = object["kept_stacks"];
  kept["reason"] = where->stacks->reason() == v1::STACK_REASON_HANG ? "hang" : "time_limit";
  kept["take_time"] = Rounded(where->stacks->take_time());
  kept["omitted_threads"] = where->stacks->omitted_threads();
  Json& groups = kept["groups"] = Json::array();
  for (const v1::StackGroup& group : where->stacks->groups())
    groups.push_back(StackGroupObject(group));
}

}  // namespace jobtop

#include "views/profile_text.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "model/cpu_profile.h"
#include "model/rank_work.h"

namespace jobtop {
namespace {

std::string DescribeRankTime(const v1::Run& run, const v1::RankWork& group,
                             const v1::RankTime& rank) {
  std::string text = absl::StrCat("rank ", rank.number());
  if (run.rank_work_size() > 1 && ParseUnsigned(group.group()))
    absl::StrAppend(&text, " of step ", group.group());
  if (run.nodes_size() > 1) absl::StrAppend(&text, " on ", rank.node());
  absl::StrAppend(&text, " worked for ", FormatDuration(rank.work_seconds()));
  if (group.mpi_seconds() > 0)
    absl::StrAppendFormat(&text, ", and spent %.0f%% in MPI",
                          100 * ShareInMpi(rank, run.wall_seconds()));
  return text;
}

}  // namespace

std::string ProfileText(const v1::Usage& usage) {
  const std::optional<CpuProfile> profile = CpuProfileOf(usage);
  if (!profile || (profile->waiting() < 0.02 && profile->maths < 0.1 && profile->kernel < 0.25))
    return "";
  using Kind = std::pair<double, const char*>;
  std::vector<Kind> kinds = {
      {profile->program, "in the program"},     {profile->maths, "in maths libraries"},
      {profile->mpi, "waiting in MPI"},         {profile->openmp_wait, "waiting in OpenMP"},
      {profile->gpu_wait, "waiting for a GPU"}, {profile->kernel, "in the kernel"}};
  std::erase_if(kinds, [](const Kind& kind) { return kind.first < 0.01; });
  std::ranges::stable_sort(kinds, std::greater(), &Kind::first);
  std::string text = "about " + absl::StrJoin(kinds, ", ", [](std::string* out, const Kind& kind) {
                       absl::StrAppendFormat(out, "%.0f%% %s", 100 * kind.first, kind.second);
                     });
  if (profile->coverage < 0.9)
    absl::StrAppendFormat(&text, "; only %.0f%% of the CPU time was profiled",
                          100 * profile->coverage);
  return text;
}

std::vector<std::string> BusiestAndIdlestRank(const v1::Run& run) {
  if (run.rank_work().empty() || !CpuProfileOf(run.usage())) return {};
  const v1::RankWork& group = run.rank_work(0);
  if (group.ranks() < 2 ||
      group.work_seconds() + group.mpi_seconds() < 0.1 * run.usage().cpu_seconds())
    return {};
  return {"busiest: " + DescribeRankTime(run, group, group.busiest()),
          "idlest: " + DescribeRankTime(run, group, group.idlest())};
}

}  // namespace jobtop

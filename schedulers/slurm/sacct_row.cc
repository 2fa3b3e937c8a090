#include "schedulers/slurm/sacct_row.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace jobtop {
namespace {

struct NamedHeading {
  absl::string_view name;
  SacctHeading heading;
};

constexpr auto kSacctHeadings = std::to_array<NamedHeading>({
    {"JobID", {Sacct::kJobId, CellKind::kId}},
    {"JobIDRaw", {Sacct::kJobIdRaw, CellKind::kId}},
    {"Cluster", {Sacct::kCluster, CellKind::kWord}},
    {"User", {Sacct::kUser, CellKind::kWord}},
    {"UID", {Sacct::kUid, CellKind::kNumber}},
    {"Group", {Sacct::kGroup, CellKind::kWord}},
    {"Account", {Sacct::kAccount, CellKind::kWord}},
    {"Partition", {Sacct::kPartition, CellKind::kWord}},
    {"QOS", {Sacct::kQos, CellKind::kWord}},
    {"JobName", {Sacct::kJobName, CellKind::kFreeText}},
    {"Comment", {Sacct::kComment, CellKind::kFreeText}},
    {"WorkDir", {Sacct::kWorkDir, CellKind::kFreeText}},
    {"StdOut", {Sacct::kStdOut, CellKind::kFreeText}},
    {"StdErr", {Sacct::kStdErr, CellKind::kFreeText}},
    {"State", {Sacct::kState, CellKind::kState}},
    {"ExitCode", {Sacct::kExitCode, CellKind::kDuration}},
    {"Submit", {Sacct::kSubmit, CellKind::kTime}},
    {"Eligible", {Sacct::kEligible, CellKind::kTime}},
    {"Start", {Sacct::kStart, CellKind::kTime}},
    {"End", {Sacct::kEnd, CellKind::kTime}},
    {"Elapsed", {Sacct::kElapsed, CellKind::kDuration}},
    {"ElapsedRaw", {Sacct::kElapsedRaw, CellKind::kNumber}},
    {"Timelimit", {Sacct::kTimelimit, CellKind::kDuration}},
    {"TimelimitRaw", {Sacct::kTimelimitRaw, CellKind::kNumber}},
    {"NodeList", {Sacct::kNodeList, CellKind::kUnknown}},
    {"NNodes", {Sacct::kNNodes, CellKind::kNumber}},
    {"AllocNodes", {Sacct::kAllocNodes, CellKind::kNumber}},
    {"AllocCPUS", {Sacct::kAllocCpus, CellKind::kNumber}},
    {"NCPUS", {Sacct::kNCpus, CellKind::kNumber}},
    {"ReqCPUS", {Sacct::kReqCpus, CellKind::kNumber}},
    {"NTasks", {Sacct::kNTasks, CellKind::kNumber}},
    {"ReqMem", {Sacct::kReqMem, CellKind::kNumber}},
    {"AllocTRES", {Sacct::kAllocTres, CellKind::kWord}},
    {"ReqTRES", {Sacct::kReqTres, CellKind::kWord}},
    {"AllocGRES", {Sacct::kAllocGres, CellKind::kWord}},
    {"TotalCPU", {Sacct::kTotalCpu, CellKind::kDuration}},
    {"UserCPU", {Sacct::kUserCpu, CellKind::kDuration}},
    {"SystemCPU", {Sacct::kSystemCpu, CellKind::kDuration}},
    {"AveCPU", {Sacct::kAveCpu, CellKind::kDuration}},
    {"CPUTime", {Sacct::kCpuTime, CellKind::kDuration}},
    {"CPUTimeRAW", {Sacct::kCpuTimeRaw, CellKind::kNumber}},
    {"MaxRSS", {Sacct::kMaxRss, CellKind::kNumber}},
    {"TRESUsageInTot", {Sacct::kTresUsageInTot, CellKind::kWord}},
    {"ConsumedEnergy", {Sacct::kConsumedEnergy, CellKind::kNumber}},
    {"ConsumedEnergyRaw", {Sacct::kConsumedEnergyRaw, CellKind::kNumber}},
    // Snakemake adds this column to its report of efficiency.
    {"RuleName", {Sacct::kComment, CellKind::kFreeText}},
    // jobtop reads none of the rest, but has to know which of them can hold the delimiter.
    {"AdminComment", {Sacct::kUnread, CellKind::kFreeText}},
    {"Constraints", {Sacct::kUnread, CellKind::kFreeText}},
    {"Container", {Sacct::kUnread, CellKind::kFreeText}},
    {"Extra", {Sacct::kUnread, CellKind::kFreeText}},
    {"Licenses", {Sacct::kUnread, CellKind::kFreeText}},
    {"StdIn", {Sacct::kUnread, CellKind::kFreeText}},
    {"SubmitLine", {Sacct::kUnread, CellKind::kFreeText}},
    {"SystemComment", {Sacct::kUnread, CellKind::kFreeText}},
    {"WCKey", {Sacct::kUnread, CellKind::kFreeText}},
    {"GID", {Sacct::kUnread, CellKind::kNumber}},
    {"Priority", {Sacct::kUnread, CellKind::kNumber}},
    {"WCKeyID", {Sacct::kUnread, CellKind::kNumber}},
    {"Suspended", {Sacct::kUnread, CellKind::kDuration}},
});

}  // namespace

SacctHeading FindSacctHeading(absl::string_view name, bool may_be_cut) {
  std::string letters(name.substr(0, name.find('%')));
  std::erase_if(letters, [](char c) { return c == '_' || absl::ascii_isspace(c); });
  const NamedHeading* shortest = nullptr;
  bool is_in_doubt = false;
  for (const NamedHeading& each : kSacctHeadings) {
    if (absl::EqualsIgnoreCase(each.name, letters)) return each.heading;
    if (!may_be_cut || !absl::StartsWithIgnoreCase(each.name, letters)) continue;
    // A column such as ElapsedRaw comes after the one whose name it extends.
    if (shortest == nullptr) shortest = &each;
    is_in_doubt = is_in_doubt || !absl::StartsWith(each.name, shortest->name);
  }
  return shortest == nullptr || is_in_doubt ? SacctHeading() : shortest->heading;
}

absl::string_view SacctName(Sacct column) {
  const auto column_of = [](const NamedHeading& each) { return each.heading.column; };
  return std::ranges::find(kSacctHeadings, column, column_of)->name;
}

void KeptSacctRow::Assign(const SacctRow& row) {
  for (size_t i = 0; i < kSacctColumnCount; ++i)
    starts_[i + 1] = starts_[i] + row[static_cast<Sacct>(i)].size();
  text_.resize(starts_.back());
  for (size_t i = 0; i < kSacctColumnCount; ++i) {
    const absl::string_view cell = row[static_cast<Sacct>(i)];
    if (!cell.empty()) std::memcpy(&text_[starts_[i]], cell.data(), cell.size());
  }
}

SacctRow KeptSacctRow::View() const {
  SacctRow row;
  for (size_t i = 0; i < kSacctColumnCount; ++i)
    row[static_cast<Sacct>(i)] = (*this)[static_cast<Sacct>(i)];
  return row;
}

}  // namespace jobtop

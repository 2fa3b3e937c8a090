// One row of sacct's output, for a job or for a step, whatever layout it was printed in.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace jobtop {

// The columns that jobtop reads.
enum class Sacct : uint8_t {
  kJobId,
  kJobIdRaw,
  kCluster,
  kUser,
  kUid,
  kGroup,
  kAccount,
  kPartition,
  kQos,
  kJobName,
  kComment,
  kWorkDir,
  kStdOut,
  kStdErr,
  kState,
  kExitCode,
  kSubmit,
  kEligible,
  kStart,
  kEnd,
  kElapsed,
  kElapsedRaw,
  kTimelimit,
  kTimelimitRaw,
  kNodeList,
  kNNodes,
  kAllocNodes,
  kAllocCpus,
  kNCpus,
  kReqCpus,
  kNTasks,
  kReqMem,
  kAllocTres,
  kReqTres,
  kAllocGres,
  kTotalCpu,
  kUserCpu,
  kSystemCpu,
  kAveCpu,
  kCpuTime,
  kCpuTimeRaw,
  kMaxRss,
  kTresUsageInTot,
  kConsumedEnergy,
  kConsumedEnergyRaw,
  kUnread,  // Any other column. This must be the last.
};
inline constexpr size_t kSacctColumnCount = static_cast<size_t>(Sacct::kUnread);
using SacctColumnSet = std::bitset<kSacctColumnCount + 1>;

// What a column can hold. sacct escapes nothing, so only this shows where a row's cells are.
enum class CellKind {
  kFreeText,  // A user chose the text, and it can hold the delimiter and line breaks.
  kId,
  kWord,  // The name of a user, an account or the like.
  kNumber,
  kDuration,
  kTime,
  kState,
  kUnknown,
};

// A column of a table.
struct SacctHeading {
  Sacct column = Sacct::kUnread;
  CellKind kind = CellKind::kUnknown;
};

// Looks a column up by its name, which can be in any case, and may have a width, as in
// "JobName%30". With `may_be_cut`, the start of a name is enough if it leaves no doubt.
SacctHeading FindSacctHeading(absl::string_view name, bool may_be_cut = false);

// Returns the name as sacct spells it.
absl::string_view SacctName(Sacct column);

// The cells have no spaces around them, and are empty for a column that the output lacks.
class SacctRow {
 public:
  absl::string_view operator[](Sacct column) const { return cells_[static_cast<size_t>(column)]; }
  absl::string_view& operator[](Sacct column) { return cells_[static_cast<size_t>(column)]; }

 private:
  std::array<absl::string_view, kSacctColumnCount + 1> cells_;
};

// A row that owns its texts.
class KeptSacctRow {
 public:
  KeptSacctRow() = default;
  explicit KeptSacctRow(const SacctRow& row) { Assign(row); }

  void Assign(const SacctRow& row);

  absl::string_view operator[](Sacct column) const {
    const auto index = static_cast<size_t>(column);
    return {text_.data() + starts_[index], starts_[index + 1] - starts_[index]};
  }
  std::string Text(Sacct column) const { return std::string((*this)[column]); }

  // The result is valid until this object is changed or moved.
  SacctRow View() const;

 private:
  std::string text_;
  std::array<uint32_t, kSacctColumnCount + 1> starts_{};
};

// Whether a cell ends with the mark that sacct puts on a value that is too long for its column.
inline bool IsCutShort(absl::string_view cell) { return !cell.empty() && cell.back() == '+'; }

// Calls `handle` with each name and value in a list such as "cpu=8,mem=16G". The last item of a
// list that is cut short is left out.
template <typename Handler>
void ForEachTres(absl::string_view list, Handler handle) {
  size_t start = 0;
  size_t equals = 0;
  for (size_t at = 0; at <= list.size(); ++at) {
    if (at < list.size() && list[at] != ',') {
      if (list[at] == '=') equals = at;
      continue;
    }
    if (equals > start && list[at - 1] != '+')
      handle(list.substr(start, equals - start), list.substr(equals + 1, at - equals - 1));
    start = at + 1;
  }
}

}  // namespace jobtop

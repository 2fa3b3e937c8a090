// Reads the output of `sacct -P`, even after a spreadsheet has opened and saved it.
#include "schedulers/slurm/slurm_accounting.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "schedulers/slurm/slurm_records.h"
#include "schedulers/slurm/slurm_traits.h"

namespace jobtop {
namespace {

// Splits a line into cells. sacct quotes nothing, so quotes count only where a spreadsheet would
// put them: around a whole cell.
std::vector<std::string> SplitCells(absl::string_view line, absl::string_view delimiter) {
  std::vector<std::string> cells;
  while (true) {
    size_t close = absl::StartsWith(line, "\"") ? line.find('"', 1) : absl::string_view::npos;
    while (close != absl::string_view::npos && line.substr(close + 1, 1) == "\"")
      close = line.find('"', close + 2);
    const bool is_quoted =
        close != absl::string_view::npos &&
        (close + 1 == line.size() || absl::StartsWith(line.substr(close + 1), delimiter));
    const size_t end = line.find(delimiter, is_quoted ? close : 0);
    cells.push_back(is_quoted ? absl::StrReplaceAll(line.substr(1, close - 1), {{"\"\"", "\""}})
                              : std::string(line.substr(0, end)));
    if (end == absl::string_view::npos) return cells;
    line.remove_prefix(end + delimiter.size());
  }
}

class SacctReader final : public FormatReader {
 public:
  SacctReader(TableLayout layout, const RecordSink& sink)
      : layout_(std::move(layout)), sink_(sink) {}

  bool Begins(absl::string_view line) override {
    using Texts = std::vector<std::string>;
    for (const std::string& delimiter :
         layout_.delimiter.empty() ? Texts{"|", "\t", ",", ";"} : Texts{layout_.delimiter}) {
      delimiter_ = delimiter;
      pads_ = false;
      const Texts cells = Cells(line);
      if (cells.size() < 2) continue;
      rows_.emplace(layout_.columns.empty() ? cells : layout_.columns,
                    [this](const v1::Facts& facts) { EmitFacts(facts, kSlurmTraits, sink_); });
      is_header_ = layout_.columns.empty();
      pads_ = is_header_ && delimiter == "|" && absl::EndsWith(line, ",");
      if (pads_)
        rows_.emplace(Cells(line),
                      [this](const v1::Facts& facts) { EmitFacts(facts, kSlurmTraits, sink_); });
      if (rows_->has_job_id()) return true;
    }
    return false;
  }

  absl::Status Read(absl::string_view line) override {
    if (!rows_ || std::exchange(is_header_, false) ||
        line.find_first_not_of(delimiter_ + ", \"") == absl::string_view::npos)
      return absl::OkStatus();
    return rows_->Add(Cells(line), delimiter_);
  }

  absl::Status EndFile() override {
    if (rows_) rows_->Finish();
    return absl::OkStatus();
  }

 private:
  // A spreadsheet that did not split at bars saves each line as one cell, or pads it with commas.
  std::vector<std::string> Cells(absl::string_view line) const {
    while (pads_ && absl::ConsumeSuffix(&line, ",")) {
    }
    std::vector<std::string> cells = SplitCells(line, delimiter_);
    return cells.size() == 1 && cells[0] != line ? SplitCells(std::string(cells[0]), delimiter_)
                                                 : cells;
  }

  const TableLayout layout_;
  const RecordSink& sink_;
  std::string delimiter_;
  std::optional<SacctRows> rows_;
  bool is_header_ = false;
  // A spreadsheet has padded the lines with commas.
  bool pads_ = false;
};

std::unique_ptr<FormatReader> MakeSacctReader(const TableLayout& layout, const RecordSink& sink) {
  return std::make_unique<SacctReader>(layout, sink);
}

absl::Status CheckSacctColumns(const std::vector<std::string>& columns) {
  if (SacctRows(columns, nullptr).has_job_id()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--columns must include JobID; name all of sacct's columns in order, as in JobID,User,State");
}

}  // namespace

AccountingFormat SlurmAccounting() {
  return {.make_reader = MakeSacctReader,
          .commands = {"sacct -P"},
          .hint = "if it is sacct's output without a header line, name its columns with --columns",
          .check_columns = CheckSacctColumns};
}

}  // namespace jobtop

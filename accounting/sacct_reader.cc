// The output of `sacct -P`, also after a stay in a spreadsheet.
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "accounting/readers.h"
#include "schedulers/slurm/slurm_records.h"

namespace jobtop {
namespace {

// sacct quotes nothing, so quotes count only around a whole cell.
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
  SacctReader(SacctLayout layout, const RecordSink& sink)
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
                    [this](const v1::Facts& facts) { EmitFacts(facts, sink_); });
      is_header_ = layout_.columns.empty();
      pads_ = is_header_ && delimiter == "|" && absl::EndsWith(line, ",");
      if (pads_)
        rows_.emplace(Cells(line), [this](const v1::Facts& facts) { EmitFacts(facts, sink_); });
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

  const SacctLayout layout_;
  const RecordSink& sink_;
  std::string delimiter_;
  std::optional<SacctRows> rows_;
  bool is_header_ = false;
  bool pads_ = false;
};

}  // namespace

std::unique_ptr<FormatReader> MakeSacctReader(SacctLayout layout, const RecordSink& sink) {
  return std::make_unique<SacctReader>(std::move(layout), sink);
}

}  // namespace jobtop

#include "schedulers/slurm/slurm_records.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/units.h"
#include "schedulers/slurm/slurm_output.h"

namespace jobtop {

std::string SacctColumnsOf(absl::string_view version) {
  const absl::string_view number = version.substr(version.rfind(' ') + 1);
  const bool has_files = ParseUnsigned32(number.substr(0, number.find('.'))) >= 24U;
  return absl::StrCat(kSacctColumns, has_files ? ",StdOut,StdErr" : "");
}

SacctParser::SacctParser(std::string separator, absl::string_view column_list,
                         std::function<void(v1::Facts)> sink)
    : separator_(std::move(separator)),
      joiner_([sink = std::move(sink)](const SacctJob& job) { sink(job.Facts()); }) {
  for (const absl::string_view name : absl::StrSplit(column_list, ','))
    columns_.push_back(FindSacctHeading(name).column);
}

absl::Status SacctParser::AddRow(const SacctRow& row) {
  if (SacctStateWord(row[Sacct::kState]).empty())
    return UnexpectedFieldError("State", row[Sacct::kState]);
  if (!FitsKind(CellKind::kId, row[Sacct::kJobId]))
    return UnexpectedFieldError("JobID", row[Sacct::kJobId]);
  for (const Sacct column : {Sacct::kSubmit, Sacct::kEligible, Sacct::kStart, Sacct::kEnd}) {
    if (!FitsKind(CellKind::kTime, row[column]))
      return UnexpectedFieldError(SacctName(column), row[column]);
  }
  joiner_.Add(row);
  return absl::OkStatus();
}

size_t SacctParser::Add(absl::string_view output) {
  size_t parsed = 0;
  size_t start = 0;
  size_t index = 0;
  SacctRow row;
  for (size_t end = output.find(separator_); end != absl::string_view::npos;
       end = output.find(separator_, start)) {
    row[columns_[index]] = absl::StripAsciiWhitespace(output.substr(start, end - start));
    start = end + separator_.size();
    if (++index < columns_.size()) continue;
    if (status_.ok()) status_ = AddRow(row);
    index = 0;
    parsed = start;
  }
  return parsed;
}

absl::Status SacctParser::Finish(absl::string_view output) {
  if (!absl::StripAsciiWhitespace(output.substr(Add(output))).empty())
    return absl::InternalError("the output has the wrong number of fields");
  if (status_.ok()) joiner_.Finish();
  return status_;
}

}  // namespace jobtop

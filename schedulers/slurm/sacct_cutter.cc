#include "schedulers/slurm/sacct_cutter.h"

#include <algorithm>

namespace jobtop {
namespace {

template <typename Iterator>
bool IsFirmBeforeFreeText(Iterator first, Iterator end) {
  const Iterator found = std::find_if(first, end, [](const SacctHeading& each) {
    return IsFirm(each.kind) || each.kind == CellKind::kFreeText;
  });
  return found == end || IsFirm(found->kind);
}

}  // namespace

void SacctHeader::Add(SacctHeading heading) {
  if (columns_[static_cast<size_t>(heading.column)]) heading.column = Sacct::kUnread;
  if (heading.column != Sacct::kUnread) columns_.set(static_cast<size_t>(heading.column));
  headings_.push_back(heading);
}

size_t SacctHeader::FindId() const {
  const Sacct id = columns_[static_cast<size_t>(Sacct::kJobId)] ? Sacct::kJobId : Sacct::kJobIdRaw;
  return std::ranges::find(headings_, id, &SacctHeading::column) - headings_.begin();
}

bool SacctHeader::IsOfSacct() const {
  return has_id() ? headings_.size() >= 2 : columns_.count() >= 3;
}

bool SacctHeader::HasFirmStart() const {
  return IsFirmBeforeFreeText(headings_.begin(), headings_.end());
}

bool SacctHeader::HasFirmEnd() const {
  return IsFirmBeforeFreeText(headings_.rbegin(), headings_.rend());
}

}  // namespace jobtop

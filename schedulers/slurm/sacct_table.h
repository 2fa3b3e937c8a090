#pragma once

#include <memory>

#include "accounting/format_reader.h"

namespace jobtop {

// Returns a reader of sacct's text, with delimiters or with fixed widths.
std::unique_ptr<FormatReader> MakeSacctTableReader(const TableLayout& layout,
                                                   const RecordSink& sink);

absl::Status CheckSacctColumns(const std::vector<std::string>& columns);

}  // namespace jobtop

#pragma once

#include <memory>

#include "accounting/format_reader.h"

namespace jobtop {

// Returns a reader of what seff prints, for any number of jobs. Other lines between them are
// ignored.
std::unique_ptr<FormatReader> MakeSeffReader(const TableLayout& layout, const RecordSink& sink);

}  // namespace jobtop

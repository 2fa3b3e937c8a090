#pragma once

#include <cstddef>

#include "model/report/report.h"
#include "views/text_sink.h"

namespace jobtop {

// The table that `jobtop jobs` prints, with one row for each run, cut to `width` columns.
void WriteJobTable(const AssessedRunReader& runs, size_t width, const TextSink& out);

}  // namespace jobtop

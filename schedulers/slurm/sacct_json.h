#pragma once

#include <memory>

#include "accounting/format_reader.h"

namespace jobtop {

// Returns a reader of `sacct --json`, from Slurm 21.08 on. It holds only one job at a time.
std::unique_ptr<FormatReader> MakeSacctJsonReader(const TableLayout& layout,
                                                  const RecordSink& sink);

}  // namespace jobtop

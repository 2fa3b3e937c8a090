// Stacks as text, for `jobtop stack`, the live view and summaries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "model/report/stack_report.h"
#include "views/line.h"

namespace jobtop {

struct StackStyle {
  bool all_threads = false;  // As for ChooseStackGroups.
  bool is_long = false;      // Each call gets a line of its own, with its module, and is never cut.
  size_t width = SIZE_MAX;   // The short form is shortened to fit this many columns.
  // What the reader does to get all threads, as in "--all-threads". If this is empty, the hidden
  // threads are not mentioned.
  std::string all_threads_hint;
};

// Returns one entry for each group that is shown, with the calls innermost first:
//
//   1 rank    (17)           n3      read < H5Fopen < read_restart io.f90:88
//   255 ranks (0-16,18-255)  n[1-4]  MPI_Allreduce < exchange_halo halo.f90:212
Lines StackLines(const v1::Stacks& stacks, const StackStyle& style);

// Returns StackLines for each of the report's entries. An entry has a title if there are several
// jobs, or if its stacks were kept.
Lines StackReportLines(const StackReport& report, const StackStyle& style);

}  // namespace jobtop

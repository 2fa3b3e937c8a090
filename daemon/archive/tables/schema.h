// The archive's tables, which are the same in both engines. The files beside this one hold all the
// SQL on them. Call their functions that write inside a transaction. Each `now` or `time` in them
// is a wall time.
//
// A plus before a column, as in "+cluster = ?1", keeps both engines from choosing an index for that
// column. Without it, PostgreSQL may read all of an index that has the column somewhere in it.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace jobtop {

inline constexpr int64_t kArchiveFormat = 3;

using ClusterId = int64_t;

// The id of no cluster. A query about it finds nothing.
inline constexpr ClusterId kNoCluster = 0;

// A table that grows with every job, and the column by whose month PostgreSQL partitions it.
struct MonthlyTable {
  const char* name;
  const char* column;
  double units_per_second;
};

// The column must be one of the table's key, and never change. A part's sequence number is about
// the time, in microseconds, at which its node found it.
inline constexpr MonthlyTable kPartsTable = {"parts", "sequence", 1e6};
inline constexpr MonthlyTable kFactsTable = {"facts", "start_time", 1};
inline constexpr MonthlyTable kRunsTable = {"runs", "end_time", 1};
inline constexpr std::array kMonthlyTables = {kPartsTable, kFactsTable, kRunsTable};

// The statements that make the tables of a new archive.
std::string SqliteTables();
std::string PostgresTables();

}  // namespace jobtop

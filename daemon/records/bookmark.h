#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "daemon/records/sqlite.h"

namespace jobtop {

// A position in a node's store: the last part and the last facts that the archive has received.
// Archives keep its text across upgrades, so that form must never change.
struct Bookmark {
  // One row of a table. `check` tells the row from a later one with the same id.
  struct Mark {
    int64_t id = 0;
    int64_t check = 0;
  };

  // The SQL that gives the check of a row.
  static constexpr const char* kCheckOfPart = "sequence";
  static constexpr const char* kCheckOfFacts = "CAST(end_time * 1000 AS INTEGER)";

  // Text that cannot be read means the store's start.
  static Bookmark Parse(absl::string_view text);
  std::string Text() const;

  // The same position, but with the id 0 in place of a row that `database` does not have. Either
  // that row has been deleted with all before it, or the bookmark is another database's. In both
  // cases, all the table's rows lie after the bookmark.
  absl::StatusOr<Bookmark> Within(Sqlite& database) const;

  Mark part;
  Mark facts;
};

}  // namespace jobtop

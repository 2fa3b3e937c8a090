#pragma once

#include <memory>
#include <string>

#include <vector>

#include "absl/status/statusor.h"
#include "common/posix.h"
#include "daemon/records/sqlite.h"

namespace jobtop {

// A kind of database.
struct Schema {
  const char* file;
  int64_t application_id;
  std::vector<const char*> migrations;  // What each version adds to the one before.
  bool is_small;                        // It is checked when opened, and gives back free space.
};

// A node's.
const Schema& NodeSchema();

// The folder of one daemon's database. Errors are FailedPrecondition where the daemon must not go
// on, DataLoss for a damaged database, and otherwise may pass.
class StateFolder {
 public:
  explicit StateFolder(const std::string& path, const Schema& schema = NodeSchema())
      : schema_(schema), folder_(path), database_(path + "/" + schema.file) {}

  const std::string& database_path() const { return database_; }

  // Makes what is missing, keeps other daemons out, and checks the database.
  absl::StatusOr<std::unique_ptr<Sqlite>> OpenToWrite();

  // For a database that OpenToWrite has opened, or could not.
  absl::StatusOr<std::unique_ptr<Sqlite>> OpenToRead() const;

  // Renames the database, to which no connection may be open, and returns its new path.
  absl::StatusOr<std::string> SetAside() const;

 private:
  absl::Status Lock();
  absl::Status CheckHeader() const;
  absl::Status CheckVersion(int64_t application, int64_t version) const;
  absl::StatusOr<int64_t> ReadVersion(Sqlite& database) const;

  const Schema& schema_;
  const std::string folder_;
  const std::string database_;
  UniqueFd lock_;
};

}  // namespace jobtop

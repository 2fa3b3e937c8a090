#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/posix.h"
#include "daemon/records/sqlite.h"

namespace jobtop {

inline constexpr int64_t kFirstReleasedFormat = 2;

// The definition of a database: a node's or the archive's.
struct Schema {
  const char* file;
  int64_t application_id;
  int64_t version;     // The format that `tables` makes.
  std::string tables;  // The statements that make a new database.
  // Turns a database of an earlier format, which is at least kFirstReleasedFormat, into one of
  // `version`. It runs in a transaction.
  std::function<absl::Status(Sqlite&, int64_t from_version)> upgrade;
  bool is_small;          // A small database is checked when opened, and gives back free space.
  int page_bytes = 4096;  // The size of a new database's pages.
};

// The schema of a node's database.
const Schema& NodeSchema();

// The folder of one daemon's database. An error is FailedPrecondition if the daemon must not go on,
// and DataLoss if the database is damaged. Any other error may be temporary. Not thread-safe,
// except that any thread may call OpenToRead.
class StateFolder {
 public:
  explicit StateFolder(const std::string& path, const Schema& schema = NodeSchema())
      : schema_(schema), folder_(path), database_(path + "/" + schema.file) {}

  const std::string& database_path() const { return database_; }

  // Makes the folder and the tables if they are missing, locks other daemons out, and checks the
  // database. It refuses a folder on a shared file system, where the lock would not hold.
  absl::StatusOr<std::unique_ptr<Sqlite>> OpenToWrite();

  // Opens a connection for reading. Call it after OpenToWrite, whether or not that succeeded.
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

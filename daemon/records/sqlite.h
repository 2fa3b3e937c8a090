#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/records/database.h"

struct sqlite3;
struct sqlite3_stmt;

namespace jobtop {

// A connection to an SQLite database. An error is DataLoss if the file is damaged, Internal if a
// statement does not suit the tables, and otherwise Unavailable.
class Sqlite final : public Database {
 public:
  enum class Mode {
    kWrite,
    kRead,
    // Reads the file as immutable, for a folder in which SQLite cannot make the files that readers
    // share.
    kReadFrozen,
  };

  static absl::StatusOr<std::unique_ptr<Sqlite>> Open(const std::string& path, Mode mode);
  explicit Sqlite(sqlite3* connection) : connection_(connection) {}
  ~Sqlite() override;
  Sqlite(const Sqlite&) = delete;
  Sqlite& operator=(const Sqlite&) = delete;

  absl::Status RunScript(const std::string& sql) override;
  int64_t ChangedRows() const override;
  absl::Status Transact(const std::function<absl::Status()>& work) override;
  absl::Status Read(const std::function<absl::Status()>& work) override;

  // Whether the database's file has been removed or renamed.
  bool HasMoved();

  // Sets whether closing moves the write-ahead log into the database. At first it does not, so that
  // closing leaves the file untouched.
  void FlushLogOnClose(bool flush);

 private:
  absl::Status Execute(const std::string& sql, const Values& values,
                       const EachRow& each_row) override;
  absl::Status Failure(int code) const;

  sqlite3* connection_;
  std::map<std::string, sqlite3_stmt*> prepared_;
};

}  // namespace jobtop

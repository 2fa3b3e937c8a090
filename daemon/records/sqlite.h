// A thin wrapper around as much of SQLite as the stores need. An error is DataLoss if the file is
// damaged, and otherwise Unavailable.
#pragma once

#include <google/protobuf/message_lite.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct sqlite3;
struct sqlite3_stmt;

namespace jobtop {

// One connection to a database. Only one thread may use it at a time.
class Sqlite {
 public:
  enum class Mode {
    kWrite,
    kRead,
    // Reads the file as immutable, for a folder in which SQLite cannot make the files that readers
    // share.
    kReadFrozen,
  };

  // A statement's parameter: null, a number, or bytes that must last through the call.
  using Value = std::variant<std::monostate, int64_t, double, absl::string_view>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t Integer(int column) const;
    double Real(int column) const;
    absl::string_view Bytes(int column) const;
    bool IsNull(int column) const;

    // Parses a serialized message, or returns DataLoss. SQLite's own check does not look inside
    // records.
    absl::Status Parse(int column, google::protobuf::MessageLite& message) const;

   private:
    sqlite3_stmt* statement_;
  };

  static absl::StatusOr<std::unique_ptr<Sqlite>> Open(const std::string& path, Mode mode);
  explicit Sqlite(sqlite3* connection) : connection_(connection) {}
  ~Sqlite();
  Sqlite(const Sqlite&) = delete;
  Sqlite& operator=(const Sqlite&) = delete;

  // Runs several statements that take no values and give no results.
  absl::Status RunScript(const std::string& sql);

  // Runs one statement, and keeps it prepared for the next time.
  absl::Status Run(const std::string& sql, const std::vector<Value>& values = {},
                   const std::function<void(const Row&)>& each_row = nullptr);

  // Runs a statement, and returns the first column of its last row, or 0 if it has no rows.
  absl::StatusOr<int64_t> Number(const std::string& sql, const std::vector<Value>& values = {});

  // Runs `work` in a transaction, which is committed only if `work` succeeds.
  absl::Status Transact(const std::function<absl::Status()>& work);

  // Whether the database's file has been removed or renamed.
  bool HasMoved();

  // Sets whether closing moves the write-ahead log into the database. At first it does not, so that
  // closing leaves the file untouched.
  void FlushLogOnClose(bool flush);

 private:
  absl::Status Failure(int code) const;

  sqlite3* connection_;
  std::map<std::string, sqlite3_stmt*> prepared_;
};

}  // namespace jobtop

// As much of SQLite as the store needs. Errors are DataLoss for a damaged file, else Unavailable.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <google/protobuf/message_lite.h>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct sqlite3;
struct sqlite3_stmt;

namespace jobtop {

// One connection. One thread at a time.
class Sqlite {
 public:
  enum class Mode {
    kWrite,
    kRead,
    kReadFrozen,  // For a disk on which not even the files that readers share can be made.
  };

  // Null, a number, or bytes that must last through the call.
  using Value = std::variant<std::monostate, int64_t, double, absl::string_view>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t Integer(int column) const;
    double Real(int column) const;
    absl::string_view Bytes(int column) const;
    bool IsNull(int column) const;

    // DataLoss if it is no such message. SQLite's own check does not look inside records.
    absl::Status Parse(int column, google::protobuf::MessageLite& message) const;

   private:
    sqlite3_stmt* statement_;
  };

  static absl::StatusOr<std::unique_ptr<Sqlite>> Open(const std::string& path, Mode mode);
  explicit Sqlite(sqlite3* connection) : connection_(connection) {}
  ~Sqlite();
  Sqlite(const Sqlite&) = delete;
  Sqlite& operator=(const Sqlite&) = delete;

  // Several statements, with no values and no results.
  absl::Status RunScript(const std::string& sql);

  // One statement, which stays prepared.
  absl::Status Run(const std::string& sql, const std::vector<Value>& values = {},
                   const std::function<void(const Row&)>& each_row = nullptr);

  // The first column of its last row, or 0.
  absl::StatusOr<int64_t> Number(const std::string& sql, const std::vector<Value>& values = {});

  // Commits what `work` does if it succeeds.
  absl::Status Transact(const std::function<absl::Status()>& work);

  // Whether its file has been removed or renamed.
  bool HasMoved();

  // Closing leaves the file untouched until this says otherwise.
  void TidyOnClose(bool tidy);

 private:
  absl::Status Failure(int code) const;

  sqlite3* connection_;
  std::map<std::string, sqlite3_stmt*> prepared_;
};

}  // namespace jobtop

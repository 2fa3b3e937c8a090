#include "daemon/records/sqlite.h"

#include <sqlite3.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/posix.h"
#include "common/status.h"

namespace jobtop {
namespace {

int Bind(sqlite3_stmt* statement, int index, const Database::Value& value) {
  if (const auto* number = std::get_if<std::optional<int64_t>>(&value.held);
      number != nullptr && *number) {
    return sqlite3_bind_int64(statement, index, number->value_or(0));
  }
  if (const auto* real = std::get_if<std::optional<double>>(&value.held);
      real != nullptr && *real) {
    return sqlite3_bind_double(statement, index, real->value_or(0));
  }
  if (const auto* bytes = std::get_if<absl::string_view>(&value.held)) {
    return sqlite3_bind_blob64(statement, index, bytes->empty() ? "" : bytes->data(), bytes->size(),
                               SQLITE_STATIC);
  }
  return sqlite3_bind_null(statement, index);
}

class SqliteRow final : public Database::Row {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t Integer(int column) const override { return sqlite3_column_int64(statement_, column); }
  double Real(int column) const override { return sqlite3_column_double(statement_, column); }
  absl::string_view Bytes(int column) const override {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  }
  bool IsNull(int column) const override {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL;
  }

 private:
  sqlite3_stmt* statement_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sqlite>> Sqlite::Open(const std::string& path, Mode mode) {
  constexpr int kBusyMilliseconds = 500;
  const std::string uri = absl::StrCat(
      "file:", absl::StrReplaceAll(path, {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}, {"//", "/"}}),
      mode == Mode::kReadFrozen ? "?immutable=1" : "");
  const int access = mode == Mode::kWrite ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(uri.c_str(), &connection,
                                   access | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  auto database = std::make_unique<Sqlite>(connection);
  if (code != SQLITE_OK) return database->Failure(code);
  sqlite3_busy_timeout(connection, kBusyMilliseconds);
  database->FlushLogOnClose(false);
  return database;
}

Sqlite::~Sqlite() {
  for (const auto& [sql, statement] : prepared_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

int64_t Sqlite::ChangedRows() const { return sqlite3_changes(connection_); }

bool Sqlite::HasMoved() {
  int moved = 0;
  sqlite3_file_control(connection_, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

void Sqlite::FlushLogOnClose(bool flush) {
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, flush ? 0 : 1, nullptr);
}

absl::Status Sqlite::Failure(int code) const {
  std::string message = sqlite3_errmsg(connection_);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return absl::DataLossError(message);
  if (code == SQLITE_ERROR) return absl::InternalError(message);
  const int error = sqlite3_system_errno(connection_);
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && error != 0) {
    absl::StrAppend(&message, " (", ErrnoText(error), ")");
  }
  return absl::UnavailableError(message);
}

absl::Status Sqlite::RunScript(const std::string& sql) {
  const int code = sqlite3_exec(connection_, sql.c_str(), nullptr, nullptr, nullptr);
  return code == SQLITE_OK ? absl::OkStatus() : Failure(code);
}

absl::Status Sqlite::Execute(const std::string& sql, const Values& values,
                             const EachRow& each_row) {
  sqlite3_stmt*& statement = prepared_[sql];
  int code = SQLITE_OK;
  if (statement == nullptr) {
    code = sqlite3_prepare_v2(connection_, sql.c_str(), -1, &statement, nullptr);
  }
  const absl::Cleanup reset = [&statement] { sqlite3_reset(statement); };
  for (size_t i = 0; i < values.size() && code == SQLITE_OK; ++i) {
    code = Bind(statement, static_cast<int>(i) + 1, values[i]);
  }
  if (code != SQLITE_OK) return Failure(code);
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
    if (each_row) each_row(SqliteRow(statement));
  }
  return code == SQLITE_DONE ? absl::OkStatus() : Failure(code);
}

absl::Status Sqlite::Transact(const std::function<absl::Status()>& work) {
  RETURN_IF_ERROR(Run("BEGIN IMMEDIATE"));
  absl::Status status = work();
  if (status.ok()) status = Run("COMMIT");
  if (sqlite3_get_autocommit(connection_) == 0) Run("ROLLBACK").IgnoreError();
  return status;
}

absl::Status Sqlite::Read(const std::function<absl::Status()>& work) {
  RETURN_IF_ERROR(Run("BEGIN"));
  absl::Status status = work();
  // A commit would fail if `work` had met a damaged page, even one that it has skipped.
  Run("ROLLBACK").IgnoreError();
  return status;
}

}  // namespace jobtop

#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/archive/engines/libpq.h"
#include "daemon/records/database.h"

namespace jobtop {

// A connection to a PostgreSQL server. An error is DataLoss if the server's files are damaged, and
// otherwise Unavailable.
class Postgres final : public Database {
 public:
  // `connection` is a connection string or URI, whose settings prevail over jobtop's.
  static absl::StatusOr<std::unique_ptr<Postgres>> Connect(const Libpq& libpq,
                                                           const std::string& connection);
  Postgres(const Libpq& libpq, PGconn* connection) : libpq_(libpq), connection_(connection) {}
  ~Postgres() override { libpq_.PQfinish(connection_); }
  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;

  absl::Status RunScript(const std::string& sql) override;
  int64_t ChangedRows() const override { return changed_rows_; }
  absl::Status Transact(const std::function<absl::Status()>& work) override;
  absl::Status Read(const std::function<absl::Status()>& work) override;
  bool IsLost() const override {
    return is_silent_ || libpq_.PQstatus(connection_) != CONNECTION_OK;
  }
  absl::Status AddMonths(const std::string& table, double units_per_second,
                         const std::vector<double>& keys) override;
  absl::Status DropEmptyMonths(const std::string& table, double time) override;

 private:
  using Result = std::unique_ptr<PGresult, decltype(Libpq::PQclear)>;

  absl::Status Execute(const std::string& sql, const Values& values,
                       const EachRow& each_row) override;
  absl::StatusOr<std::string> Prepared(const std::string& sql, const std::vector<Oid>& types);
  absl::Status InTransaction(const char* begin, const std::function<absl::Status()>& work);

  // Receives all results of what has just been sent. `was_sent` is what libpq returned for that.
  absl::Status Receive(int was_sent, const EachRow& each_row);

  // Waits until a result can be taken without blocking. If the server stays silent, this gives the
  // connection up and returns false.
  bool AwaitResult();

  absl::Status Check(const PGresult* result) const;

  const Libpq& libpq_;
  PGconn* connection_;
  std::map<std::string, std::string> name_of_statement_;
  int64_t changed_rows_ = 0;
  bool is_silent_ = false;
};

}  // namespace jobtop

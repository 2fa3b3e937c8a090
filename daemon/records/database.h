#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace jobtop {

// One connection to an SQL database, of either engine. Statements number their parameters ?1, ?2
// and so on. An error is DataLoss if the database is damaged. Only one thread may use a connection
// at a time.
class Database {
 public:
  // A statement's parameter: a number, or bytes that must last through the call. An empty optional
  // is null, and has a type because PostgreSQL fixes the types when it prepares a statement.
  struct Value {
    // NOLINTBEGIN(google-explicit-constructor): lists of values are written in braces.
    Value() = default;
    Value(std::integral auto number) : held(std::optional(static_cast<int64_t>(number))) {}
    template <std::integral Integer>
    Value(std::optional<Integer> number) : held(std::optional<int64_t>(number)) {}
    Value(double number) : held(std::optional(number)) {}
    Value(std::optional<double> number) : held(number) {}
    Value(absl::string_view bytes) : held(bytes) {}
    Value(const std::string& bytes) : held(absl::string_view(bytes)) {}
    Value(std::string&& temporary) = delete;
    // NOLINTEND(google-explicit-constructor)

    std::variant<std::optional<int64_t>, std::optional<double>, absl::string_view> held;
  };
  using Values = std::vector<Value>;

  // One row of a result, which lasts only until the callback returns. Null reads as 0 or as empty.
  class Row {
   public:
    virtual ~Row() = default;
    virtual int64_t Integer(int column) const = 0;
    virtual double Real(int column) const = 0;
    virtual absl::string_view Bytes(int column) const = 0;
    virtual bool IsNull(int column) const = 0;

    std::string Text(int column) const { return std::string(Bytes(column)); }
    std::optional<int64_t> IntegerOrNull(int column) const {
      return IsNull(column) ? std::nullopt : std::optional(Integer(column));
    }
    std::optional<double> RealOrNull(int column) const {
      return IsNull(column) ? std::nullopt : std::optional(Real(column));
    }
  };

  // A callback must not run a statement on the same connection.
  using EachRow = std::function<void(const Row&)>;

  virtual ~Database() = default;

  // Runs several statements that take no values and give no results.
  virtual absl::Status RunScript(const std::string& sql) = 0;

  // Runs one statement, and keeps it prepared for the next time.
  absl::Status Run(const std::string& sql, const Values& values = {},
                   const EachRow& each_row = nullptr) {
    return Execute(sql, values, each_row);
  }

  // Runs a statement, and returns the first column of its last row, or 0 if it has no rows.
  absl::StatusOr<int64_t> Number(const std::string& sql, const Values& values = {});

  // How many rows the last statement has inserted, updated or deleted.
  virtual int64_t ChangedRows() const = 0;

  // Runs a statement for many rows of values, with far fewer round trips than there are rows. The
  // "{}" in `sql` is replaced by a list such as "(?1, ?2), (?3, ?4)", and `sql` has no other
  // parameter.
  absl::Status RunOver(const std::string& sql, const std::vector<Values>& rows,
                       const EachRow& each_row = nullptr);

  // Runs a statement for many keys in the same way. The "{}" in `sql` is replaced by a list for IN,
  // and `values` are the statement's other parameters.
  absl::Status RunForKeys(const std::string& sql, const Values& values,
                          const std::set<std::string>& keys, const EachRow& each_row = nullptr);

  // Runs `work` in a transaction, which is committed only if `work` succeeds. No other connection
  // is in such a transaction at the same time.
  virtual absl::Status Transact(const std::function<absl::Status()>& work) = 0;

  // Runs `work`, which only reads, on one snapshot of the database.
  virtual absl::Status Read(const std::function<absl::Status()>& work) = 0;

  // Whether the connection has been lost, so that only a new one can work.
  virtual bool IsLost() const { return false; }

  // An engine may keep a table as one partition for each month of a column, which counts
  // `units_per_second` from the Unix epoch. Call AddMonths in the transaction that inserts rows
  // with these `keys` in that column.
  virtual absl::Status AddMonths(const std::string& /*table*/, double /*units_per_second*/,
                                 const std::vector<double>& /*keys*/) {
    return absl::OkStatus();
  }

  // Gives back the space of the partitions that have no rows, and whose month ended before `time`.
  // Call it in a transaction.
  virtual absl::Status DropEmptyMonths(const std::string& /*table*/, double /*time*/) {
    return absl::OkStatus();
  }

 private:
  absl::Status RunInBatches(const std::string& sql, const Values& values,
                            const std::vector<Values>& rows, const EachRow& each_row);
  virtual absl::Status Execute(const std::string& sql, const Values& values,
                               const EachRow& each_row) = 0;
};

}  // namespace jobtop

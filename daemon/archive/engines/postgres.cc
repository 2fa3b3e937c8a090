#include "daemon/archive/engines/postgres.h"

#include <endian.h>
#include <poll.h>

#include <array>
#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

// The ids of types in PostgreSQL's catalog, which never change.
constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr Oid kDoublePrecision = 701;

constexpr int kBinary = 1;

// The kernel of a frozen server still answers TCP's probes. This is longer than lock_timeout, which
// is the longest that a sound server keeps a statement waiting.
constexpr int kSilenceSeconds = 30;

// A server or a network that has gone silent is noticed within half a minute.
constexpr std::array<std::pair<const char*, const char*>, 7> kConnectionDefaults = {{
    {"connect_timeout", "5"},
    {"keepalives_idle", "10"},
    {"keepalives_interval", "5"},
    {"keepalives_count", "3"},
    {"tcp_user_timeout", "30000"},
    {"target_session_attrs", "read-write"},
    {"fallback_application_name", "jobtopd"},
}};

// Each of the archive's statements has one good plan, through an index. The planner must find that
// even for a month's partition that is still empty, and then keep it. The timeouts stop a frozen
// daemon from holding up the others. A push is confirmed only once it is on disk.
constexpr const char* kSessionSettings =
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;"
    "SET enable_mergejoin = off; SET jit = off; SET max_parallel_workers_per_gather = 0;"
    "SET plan_cache_mode = force_generic_plan; SET statement_timeout = 0;"
    "SET lock_timeout = '15s'; SET idle_in_transaction_session_timeout = '30s';"
    "SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off'";

// Writers take turns, as in SQLite, through one advisory lock, whose number spells "joba". Each
// statement after the lock must see all that earlier writers have committed.
constexpr const char* kBeginToWrite =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(1785684577)";

// libpq's messages have several lines.
std::string OneLine(absl::string_view message) {
  return absl::StrJoin(absl::StrSplit(message, absl::ByAnyChar(" \t\n"), absl::SkipEmpty()), " ");
}

// A statement's parameters in the protocol's binary form.
struct Parameters {
  explicit Parameters(const Database::Values& values) {
    numbers.reserve(values.size());
    for (const Database::Value& value : values) {
      if (const auto* bytes = std::get_if<absl::string_view>(&value.held)) {
        Add(kBytea, bytes->empty() ? "" : bytes->data(), bytes->size());
      } else if (const auto* real = std::get_if<std::optional<double>>(&value.held)) {
        AddNumber(kDoublePrecision, *real);
      } else {
        AddNumber(kBigint, std::get<std::optional<int64_t>>(value.held));
      }
    }
  }

  template <typename Number>
  void AddNumber(Oid type, std::optional<Number> number) {
    const uint64_t& stored =
        numbers.emplace_back(htobe64(std::bit_cast<uint64_t>(number.value_or(0))));
    Add(type, number ? reinterpret_cast<const char*>(&stored) : nullptr, sizeof stored);
  }

  void Add(Oid type, const char* bytes, size_t size) {
    types.push_back(type);
    data.push_back(bytes);
    sizes.push_back(static_cast<int>(size));
    formats.push_back(kBinary);
  }

  std::vector<uint64_t> numbers;
  std::vector<Oid> types;
  std::vector<const char*> data;
  std::vector<int> sizes;
  std::vector<int> formats;
};

class PostgresRow final : public Database::Row {
 public:
  PostgresRow(const Libpq& libpq, const PGresult* result) : libpq_(libpq), result_(result) {}

  int64_t Integer(int column) const override {
    const absl::string_view bytes = Bytes(column);
    uint64_t bits = 0;
    std::memcpy(&bits, bytes.data(), std::min(bytes.size(), sizeof bits));
    // The shift gives integers of every width their sign.
    return bytes.empty() ? 0 : static_cast<int64_t>(be64toh(bits)) >> (64 - 8 * bytes.size());
  }
  double Real(int column) const override {
    const int64_t bits = Integer(column);
    return libpq_.PQftype(result_, column) == kDoublePrecision ? std::bit_cast<double>(bits)
                                                               : static_cast<double>(bits);
  }
  absl::string_view Bytes(int column) const override {
    return {libpq_.PQgetvalue(result_, 0, column),
            static_cast<size_t>(libpq_.PQgetlength(result_, 0, column))};
  }
  bool IsNull(int column) const override { return libpq_.PQgetisnull(result_, 0, column) != 0; }

 private:
  const Libpq& libpq_;
  const PGresult* result_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Postgres>> Postgres::Connect(const Libpq& libpq,
                                                            const std::string& connection) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : kConnectionDefaults) {
    keys.push_back(key);
    values.push_back(value);
  }
  keys.insert(keys.end(), {"dbname", nullptr});
  values.insert(values.end(), {connection.c_str(), nullptr});
  auto database = std::make_unique<Postgres>(
      libpq, libpq.PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
  if (database->IsLost()) return database->Check(nullptr);
  libpq.PQsetNoticeProcessor(
      database->connection_, [](void* /*unused*/, const char* /*notice*/) {}, nullptr);
  libpq.PQsetnonblocking(database->connection_, 1);
  RETURN_IF_ERROR(database->RunScript(kSessionSettings));
  return database;
}

absl::Status Postgres::Check(const PGresult* result) const {
  const ExecStatusType outcome = libpq_.PQresultStatus(result);
  if (outcome == PGRES_COMMAND_OK || outcome == PGRES_TUPLES_OK || outcome == PGRES_SINGLE_TUPLE)
    return absl::OkStatus();
  const char* code = libpq_.PQresultErrorField(result, PG_DIAG_SQLSTATE);
  const char* primary = libpq_.PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  const std::string message =
      OneLine(primary != nullptr ? primary : libpq_.PQerrorMessage(connection_));
  // These are data_corrupted and index_corrupted.
  const bool is_damage =
      code != nullptr && (std::strcmp(code, "XX001") == 0 || std::strcmp(code, "XX002") == 0);
  return is_damage ? absl::DataLossError(message) : absl::UnavailableError(message);
}

bool Postgres::AwaitResult() {
  while (!IsLost()) {
    const bool has_unsent = libpq_.PQflush(connection_) == 1;
    if (!has_unsent && libpq_.PQisBusy(connection_) == 0) break;
    pollfd socket{.fd = libpq_.PQsocket(connection_),
                  .events = static_cast<int16_t>(has_unsent ? POLLIN | POLLOUT : POLLIN)};
    is_silent_ = poll(&socket, 1, kSilenceSeconds * 1000) == 0;
    if (libpq_.PQconsumeInput(connection_) == 0) break;
  }
  return !is_silent_;
}

absl::Status Postgres::Receive(int was_sent, const EachRow& each_row) {
  absl::Status status = was_sent == 0 ? Check(nullptr) : absl::OkStatus();
  while (AwaitResult()) {
    const Result result(libpq_.PQgetResult(connection_), libpq_.PQclear);
    if (result == nullptr) return status;
    if (libpq_.PQresultStatus(result.get()) == PGRES_SINGLE_TUPLE) {
      if (each_row) each_row(PostgresRow(libpq_, result.get()));
      continue;
    }
    status.Update(Check(result.get()));
    changed_rows_ =
        static_cast<int64_t>(ParseUnsigned(libpq_.PQcmdTuples(result.get())).value_or(0));
  }
  return absl::UnavailableError(
      absl::StrCat("the server has not answered for ", kSilenceSeconds, " s"));
}

absl::Status Postgres::RunScript(const std::string& sql) {
  return Receive(libpq_.PQsendQuery(connection_, sql.c_str()), nullptr);
}

absl::StatusOr<std::string> Postgres::Prepared(const std::string& sql,
                                               const std::vector<Oid>& types) {
  if (const auto found = name_of_statement_.find(sql); found != name_of_statement_.end())
    return found->second;
  const std::string name = absl::StrCat("s", name_of_statement_.size());
  const int was_sent = libpq_.PQsendPrepare(connection_, name.c_str(),
                                            absl::StrReplaceAll(sql, {{"?", "$"}}).c_str(),
                                            static_cast<int>(types.size()), types.data());
  RETURN_IF_ERROR(Receive(was_sent, nullptr));
  return name_of_statement_[sql] = name;
}

absl::Status Postgres::Execute(const std::string& sql, const Values& values,
                               const EachRow& each_row) {
  const Parameters parameters(values);
  ASSIGN_OR_RETURN(const std::string name, Prepared(sql, parameters.types));
  const int was_sent = libpq_.PQsendQueryPrepared(
      connection_, name.c_str(), static_cast<int>(values.size()), parameters.data.data(),
      parameters.sizes.data(), parameters.formats.data(), kBinary);
  // A report's rows would not fit in memory together.
  libpq_.PQsetSingleRowMode(connection_);
  return Receive(was_sent, each_row);
}

absl::Status Postgres::Transact(const std::function<absl::Status()>& work) {
  return InTransaction(kBeginToWrite, work);
}

absl::Status Postgres::Read(const std::function<absl::Status()>& work) {
  return InTransaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", work);
}

absl::Status Postgres::InTransaction(const char* begin, const std::function<absl::Status()>& work) {
  absl::Status status = RunScript(begin);
  if (status.ok()) status = work();
  // The server answers the commit of a failed transaction with a rollback, and no error.
  if (status.ok() && libpq_.PQtransactionStatus(connection_) != PQTRANS_INTRANS)
    status = absl::UnavailableError("a transaction has failed");
  if (status.ok()) return RunScript("COMMIT");
  RunScript("ROLLBACK").IgnoreError();
  return status;
}

}  // namespace jobtop

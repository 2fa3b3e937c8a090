#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "daemon/archive/engines/engine.h"
#include "daemon/archive/engines/postgres.h"
#include "daemon/archive/engines/sql_views.h"
#include "daemon/archive/tables/schema.h"
#include "schedulers/diagnosis.h"

namespace jobtop {
namespace {

using ConnectionSettings = std::map<std::string, std::string>;

// libpq's own message is not passed on, because it can quote a password.
absl::StatusOr<ConnectionSettings> ParseConnection(const Libpq& libpq, const std::string& text) {
  if (!absl::StrContains(text, '=') && !absl::StrContains(text, "://"))
    return ConnectionSettings{{"dbname", text}};
  PQconninfoOption* options = libpq.PQconninfoParse(text.c_str(), nullptr);
  if (options == nullptr) {
    return absl::InvalidArgumentError(
        "archive.database is not a PostgreSQL connection string; write one such as \"host=db1 "
        "dbname=jobtop user=jobtop\" or \"postgresql://jobtop@db1/jobtop\"");
  }
  ConnectionSettings settings;
  for (const PQconninfoOption* option = options; option->keyword != nullptr; ++option) {
    if (option->val != nullptr) settings[option->keyword] = option->val;
  }
  libpq.PQconninfoFree(options);
  return settings;
}

// libpq passes over such a file, and then says only that it has no password.
absl::Status CheckPasswordFile(const std::string& path) {
  using std::filesystem::perms;
  std::error_code error;
  const perms mode = std::filesystem::status(path, error).permissions();
  if (!error && (mode & (perms::group_all | perms::others_all)) == perms::none)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("archive.database: cannot use the passfile ", path, ": ",
                   error ? error.message() : "other users can read it; chmod it to 600"));
}

class PostgresServer final : public Engine {
 public:
  PostgresServer(const Libpq& libpq, Config::Archive config, ConnectionSettings settings)
      : libpq_(libpq), config_(std::move(config)), settings_(std::move(settings)) {}

  std::string name() const override {
    std::string name = "the PostgreSQL database";
    if (settings_.contains("dbname")) absl::StrAppend(&name, " ", settings_.at("dbname"));
    if (settings_.contains("host")) absl::StrAppend(&name, " on ", settings_.at("host"));
    return name;
  }

  absl::StatusOr<std::unique_ptr<Database>> OpenToWrite() override {
    ASSIGN_OR_RETURN(std::unique_ptr<Database> database, OpenToRead());
    RETURN_IF_ERROR(database->Transact([&] { return MakeOrCheckTables(*database); }));
    return database;
  }

  absl::StatusOr<std::unique_ptr<Database>> OpenToRead() const override {
    ASSIGN_OR_RETURN(std::unique_ptr<Postgres> database,
                     Postgres::Connect(libpq_, config_.database));
    RETURN_IF_ERROR(database->RunScript("SET search_path = jobtop_tables"));
    return database;
  }

  bool AwaitsCopy() const override {
    // A file that does not exist has the earliest time.
    std::error_code error;
    return std::filesystem::last_write_time(SqliteArchivePath(config_.directory), error) >
           std::filesystem::last_write_time(CopyMarkPath(config_.directory), error);
  }

  void Diagnose(std::vector<v1::Diagnosis>& found) const override {
    if (settings_.contains("password")) {
      found.push_back(WarningOf(
          "config", {"archive.database has a password, and jobtop.toml is usually public",
                     "The privacy of every job, if users can read that file.",
                     "Change the password, put it in a file with mode 600, and name that file with "
                     "passfile= in archive.database."}));
    }
    if (AwaitsCopy()) {
      found.push_back(WarningOf(
          "archive", {absl::StrCat("the archive uses PostgreSQL, and does not read ",
                                   SqliteArchivePath(config_.directory)),
                      "The jobs in that file.",
                      "Run 'jobtopd --archive --copy-to-database', or move the file away."}));
    }
  }

 private:
  absl::Status MakeOrCheckTables(Database& database) const {
    ASSIGN_OR_RETURN(const int64_t has_tables,
                     database.Number("SELECT 1 FROM pg_namespace WHERE nspname = 'jobtop_tables'"));
    if (has_tables == 0)
      return database.RunScript(
          absl::StrCat("CREATE SCHEMA jobtop_tables;", PostgresTables(), SqlViews()));
    ASSIGN_OR_RETURN(const int64_t format, database.Number("SELECT format FROM archive"));
    if (format == kArchiveFormat) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat(name(), " is from another version of jobtopd: its format is ", format,
                     ", and this one reads ", kArchiveFormat, "; upgrade jobtopd"));
  }

  const Libpq& libpq_;
  const Config::Archive config_;
  const ConnectionSettings settings_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> PostgresEngine(const Config::Archive& config) {
  ASSIGN_OR_RETURN(const Libpq* libpq, Libpq::Load());
  ASSIGN_OR_RETURN(ConnectionSettings settings, ParseConnection(*libpq, config.database));
  if (settings.contains("passfile")) RETURN_IF_ERROR(CheckPasswordFile(settings["passfile"]));
  return std::make_unique<PostgresServer>(*libpq, config, std::move(settings));
}

}  // namespace jobtop

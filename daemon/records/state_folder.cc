#include "daemon/records/state_folder.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/status.h"
#include "daemon/records/disk.h"

namespace jobtop {
namespace {

absl::Status CheckPages(Sqlite& database) {
  std::string verdict;
  RETURN_IF_ERROR(database.Run("PRAGMA quick_check(1)", {}, [&verdict](const Sqlite::Row& row) {
    verdict = std::string(row.Bytes(0));
  }));
  return verdict == "ok" ? absl::OkStatus() : absl::DataLossError("it fails SQLite's check");
}

}  // namespace

// Records are packed jobtop.v1.Part, jobtop.store.Checkpoint and jobtop.v1.Facts. Those that were
// written in format 2 are only serialized, and stay so: rewriting them could need more room than a
// full disk has. Parts' ids rise as they close.
const Schema& NodeSchema() {
  constexpr const char* kParts = R"(
  CREATE TABLE parts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sequence INTEGER NOT NULL UNIQUE,
    uid INTEGER,
    end_time REAL NOT NULL,
    record BLOB NOT NULL);
  CREATE INDEX parts_by_end ON parts (end_time);
  CREATE INDEX parts_by_owner ON parts (uid, sequence);
  CREATE TABLE names (
    name BLOB NOT NULL,
    sequence INTEGER NOT NULL REFERENCES parts (sequence) ON DELETE CASCADE,
    claimed INTEGER NOT NULL,
    PRIMARY KEY (name, sequence)) WITHOUT ROWID;
  CREATE INDEX names_by_part ON names (sequence);
  CREATE TABLE checkpoints (sequence INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE periods (id INTEGER PRIMARY KEY, start_time REAL NOT NULL, end_time REAL NOT NULL);
)";
  constexpr const char* kFacts = R"(
  CREATE TABLE facts (
    job_id BLOB NOT NULL,
    start_time REAL NOT NULL,
    end_time REAL NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (job_id, start_time));
  CREATE INDEX facts_by_end ON facts (end_time);
)";
  constexpr const char* kNewInFormat3 = R"(
  CREATE TABLE state (name TEXT PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID;
  CREATE TABLE damaged (
    kind INTEGER NOT NULL,
    id INTEGER NOT NULL,
    end_time REAL NOT NULL,
    PRIMARY KEY (kind, id)) WITHOUT ROWID;
)";
  const auto upgrade = [](Sqlite& database, int64_t /*from_version*/) {
    return database.RunScript(kNewInFormat3);
  };
  static const Schema kSchema{.file = "jobtop.db",
                              .application_id = 0x6a6f6274,  // "jobt"
                              .version = 3,
                              .tables = absl::StrCat(kParts, kFacts, kNewInFormat3),
                              .upgrade = upgrade,
                              .is_small = true};
  return kSchema;
}

absl::Status StateFolder::Lock() {
  lock_.Reset();  // The folder may have been removed.
  std::error_code error;
  const std::filesystem::file_status before = std::filesystem::status(folder_, error);
  if (std::filesystem::exists(before) && !std::filesystem::is_directory(before)) {
    return absl::FailedPreconditionError(folder_ + " is not a folder; choose another --state-dir");
  }
  if (const FileSystem system = FileSystemOf(folder_); system.kind == FileSystem::Kind::kShared) {
    return absl::FailedPreconditionError(absl::StrCat(
        folder_, " is on ", system.name,
        ", where jobtopd cannot lock its database; choose a --state-dir on a local disk or tmpfs"));
  }
  if (std::filesystem::create_directories(folder_, error)) chmod(folder_.c_str(), 0700);
  if (error) return absl::UnavailableError(error.message());
  UniqueFd folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder.valid()) return absl::UnavailableError(ErrnoText(errno));
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    return absl::FailedPreconditionError(
        errno == EWOULDBLOCK
            ? absl::StrCat("another jobtopd uses ", folder_, "; give each its own --state-dir")
            : absl::StrCat(folder_, " cannot be locked (", ErrnoText(errno),
                           "); choose a --state-dir on a local disk or tmpfs"));
  }
  lock_ = std::move(folder);
  return absl::OkStatus();
}

absl::Status StateFolder::CheckVersion(int64_t application, int64_t version) const {
  if (version > schema_.version) {
    return absl::FailedPreconditionError(
        absl::StrCat(database_, " is from a newer jobtopd: its format is version ", version,
                     ", and this one reads up to ", schema_.version,
                     "; upgrade, or choose another --state-dir"));
  }
  if (version != 0 ? application != schema_.application_id || version < kFirstReleasedFormat
                   : application != 0) {
    return absl::DataLossError("it is not jobtopd's");
  }
  return absl::OkStatus();
}

// SQLite makes files beside a database even to read it. So the version is first read from the
// file's header, which leaves a newer daemon's folder untouched.
absl::Status StateFolder::CheckHeader() const {
  constexpr size_t kVersionWord = 15;
  constexpr size_t kApplicationWord = 17;
  std::array<uint32_t, 25> header{};
  const UniqueFd file(open(database_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (read(file.get(), header.data(), sizeof header) != sizeof header ||
      std::memcmp(header.data(), "SQLite format 3", 16) != 0) {
    return absl::OkStatus();
  }
  return CheckVersion(ntohl(header[kApplicationWord]), ntohl(header[kVersionWord]));
}

absl::StatusOr<int64_t> StateFolder::ReadVersion(Sqlite& database) const {
  RETURN_IF_ERROR(database.RunScript("PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY"));
  ASSIGN_OR_RETURN(const int64_t application, database.Number("PRAGMA application_id"));
  ASSIGN_OR_RETURN(const int64_t version, database.Number("PRAGMA user_version"));
  RETURN_IF_ERROR(CheckVersion(application, version));
  return version;
}

absl::StatusOr<std::unique_ptr<Sqlite>> StateFolder::OpenToWrite() {
  RETURN_IF_ERROR(Lock());
  RETURN_IF_ERROR(CheckHeader());
  // SQLite gives its other files the mode of this one, which holds every user's jobs.
  if (!UniqueFd(open(database_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)).valid()) {
    return absl::UnavailableError(ErrnoText(errno));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> database, Sqlite::Open(database_, Sqlite::Mode::kWrite));
  ASSIGN_OR_RETURN(const int64_t version, ReadVersion(*database));
  if (schema_.is_small) RETURN_IF_ERROR(CheckPages(*database));
  if (version == 0) {
    ASSIGN_OR_RETURN(const int64_t tables, database->Number("SELECT count(*) FROM sqlite_master"));
    if (tables > 0) return absl::DataLossError("it is not jobtopd's");
    RETURN_IF_ERROR(database->RunScript(absl::StrCat("PRAGMA page_size = ", schema_.page_bytes)));
    // A page of the default size holds three parts, and wastes a sixth of its room.
    if (schema_.is_small)
      RETURN_IF_ERROR(database->RunScript("PRAGMA page_size = 8192; PRAGMA auto_vacuum = FULL"));
  }
  const auto bring_up_to_date = [&] {
    RETURN_IF_ERROR(version == 0 ? database->RunScript(schema_.tables)
                                 : schema_.upgrade(*database, version));
    return database->RunScript(absl::StrCat("PRAGMA application_id = ", schema_.application_id,
                                            "; PRAGMA user_version = ", schema_.version));
  };
  if (version < schema_.version) RETURN_IF_ERROR(database->Transact(bring_up_to_date));
  RETURN_IF_ERROR(database->RunScript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON"));
  return database;
}

absl::StatusOr<std::unique_ptr<Sqlite>> StateFolder::OpenToRead() const {
  absl::Status failure;
  for (const Sqlite::Mode mode : {Sqlite::Mode::kRead, Sqlite::Mode::kReadFrozen}) {
    ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> database, Sqlite::Open(database_, mode));
    const absl::StatusOr<int64_t> version = ReadVersion(*database);
    if (version.ok() && *version > 0) return database;
    failure = version.ok() ? absl::UnavailableError("it is empty") : version.status();
    if (!absl::IsUnavailable(failure)) break;
  }
  return failure;
}

absl::StatusOr<std::string> StateFolder::SetAside() const {
  const std::string stem = absl::StrCat(
      database_, ".damaged-", absl::FormatTime("%Y%m%d-%H%M%S", absl::Now(), absl::UTCTimeZone()));
  std::string aside = stem;
  for (int i = 2; access(aside.c_str(), F_OK) == 0; ++i) aside = absl::StrCat(stem, "-", i);
  // The database is renamed last, so that a new one can never meet the old one's log.
  for (const char* suffix : {"-wal", "-shm", "-journal", ""}) {
    if (std::rename((database_ + suffix).c_str(), (aside + suffix).c_str()) != 0 &&
        errno != ENOENT) {
      return absl::UnavailableError("it is damaged, and cannot be renamed: " + ErrnoText(errno));
    }
  }
  return aside;
}

}  // namespace jobtop

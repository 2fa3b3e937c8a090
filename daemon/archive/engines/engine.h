#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "daemon/records/database.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// Where the archive's database is, and how to connect to it. All the rest of the archive is the
// same for SQLite and PostgreSQL. Thread-safe, except that only one thread may open to write at a
// time.
class Engine {
 public:
  virtual ~Engine() = default;

  // The database's name for people. It has no password.
  virtual std::string name() const = 0;

  // Makes or upgrades the tables if need be. The error is FailedPrecondition if waiting cannot
  // help.
  virtual absl::StatusOr<std::unique_ptr<Database>> OpenToWrite() = 0;

  virtual absl::StatusOr<std::unique_ptr<Database>> OpenToRead() const = 0;

  // Fails if a write would seem to succeed, and yet be lost.
  virtual absl::Status CheckWritesLast() const { return absl::OkStatus(); }

  // Fails if the disk is known to be full, even before a write has failed.
  virtual absl::Status CheckRoom() const { return absl::OkStatus(); }

  // Whether the jobs of an earlier SQLite archive have yet to be copied into this database.
  virtual bool AwaitsCopy() const { return false; }

  // Adds what the doctor should say about where the database is.
  virtual void Diagnose(std::vector<v1::Diagnosis>& found) const = 0;
};

// The archive in a folder.
std::unique_ptr<Engine> SqliteEngine(const std::string& folder);

// The archive at archive.database. Fails if libpq is missing, the connection string is malformed,
// or its password file cannot be used.
absl::StatusOr<std::unique_ptr<Engine>> PostgresEngine(const Config::Archive& config);

// The path of the SQLite archive in `folder`.
std::string SqliteArchivePath(const std::string& folder);

// The path of a file beside it, whose time says when it was last copied to PostgreSQL.
inline std::string CopyMarkPath(const std::string& folder) {
  return SqliteArchivePath(folder) + ".copied";
}

}  // namespace jobtop

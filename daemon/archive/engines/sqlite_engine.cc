#include <sys/stat.h>

#include <atomic>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/units.h"
#include "daemon/archive/engines/engine.h"
#include "daemon/archive/tables/schema.h"
#include "daemon/archive/tables/upgrade.h"
#include "daemon/health/self_checks.h"
#include "daemon/records/state_folder.h"

namespace jobtop {
namespace {

const Schema& ArchiveSchema() {
  static const Schema kSchema{
      .file = "archive.db",
      .application_id = 0x6a6f6261,  // "joba"
      .version = kArchiveFormat,
      .tables = SqliteTables(),
      .upgrade = [](Sqlite& database, int64_t /*from_version*/) { return BeginUpgrade(database); },
      .is_small = false,
      // A page holds only whole records, so a larger one wastes less.
      .page_bytes = 8192};
  return kSchema;
}

class SqliteFile final : public Engine {
 public:
  explicit SqliteFile(const std::string& folder)
      : path_(folder), folder_(folder, ArchiveSchema()) {}

  std::string name() const override { return folder_.database_path(); }

  absl::StatusOr<std::unique_ptr<Database>> OpenToWrite() override {
    absl::StatusOr<std::unique_ptr<Database>> opened = OpenAndUpgrade();
    if (opened.ok() || absl::IsFailedPrecondition(opened.status())) return opened;
    return absl::FailedPreconditionError(
        absl::StrCat("cannot use ", name(), ": ", opened.status().message(),
                     absl::IsUnavailable(opened.status())
                         ? "; check its disk"
                         : "; restore it from a backup, salvage it with sqlite3's .recover",
                     ", or choose another --state-dir"));
  }

  absl::StatusOr<std::unique_ptr<Database>> OpenToRead() const override {
    return folder_.OpenToRead();
  }

  absl::Status CheckWritesLast() const override {
    if (InodeOfFile() == inode_) return absl::OkStatus();
    return absl::UnavailableError("its file has been removed or replaced while the archive ran");
  }

  absl::Status CheckRoom() const override {
    std::error_code error;
    const std::filesystem::space_info space = std::filesystem::space(path_, error);
    if (error || space.capacity == 0 || space.available >= kMiB) return absl::OkStatus();
    return absl::ResourceExhaustedError("its disk is full");
  }

  void Diagnose(std::vector<v1::Diagnosis>& found) const override {
    v1::Diagnosis& folder = found.emplace_back(CheckStateFolder(path_));
    if (folder.fix().empty()) return;
    folder.set_loss("Every archived job, at a reboot.");
    folder.set_fix("Set archive.directory to a folder on a local disk.");
  }

 private:
  absl::StatusOr<std::unique_ptr<Database>> OpenAndUpgrade() {
    ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> database, folder_.OpenToWrite());
    inode_ = InodeOfFile();
    // Each checkpoint writes a page once, however many transactions have changed it since the last.
    RETURN_IF_ERROR(
        database->RunScript("PRAGMA synchronous = FULL; PRAGMA cache_size = -65536; PRAGMA "
                            "wal_autocheckpoint = 4096; PRAGMA journal_size_limit = 67108864"));
    RETURN_IF_ERROR(FinishUpgrade(*database, Instant::Now().wall));
    database->FlushLogOnClose(true);
    return database;
  }

  ino_t InodeOfFile() const {
    struct stat status {};
    return stat(folder_.database_path().c_str(), &status) == 0 ? status.st_ino : 0;
  }

  const std::string path_;
  StateFolder folder_;
  std::atomic<ino_t> inode_ = 0;
};

}  // namespace

std::unique_ptr<Engine> SqliteEngine(const std::string& folder) {
  return std::make_unique<SqliteFile>(folder);
}

std::string SqliteArchivePath(const std::string& folder) {
  return absl::StrCat(folder, "/", ArchiveSchema().file);
}

}  // namespace jobtop

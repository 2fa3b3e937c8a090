#include "daemon/archive/copy_command.h"

#include <unistd.h>

#include <fstream>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/archive/engines/engine.h"
#include "daemon/archive/tables/archive_copy.h"

namespace jobtop {

absl::Status CopyArchiveToDatabase(const Config::Archive& config) {
  if (config.database.empty())
    return absl::InvalidArgumentError(
        "--copy-to-database: first set archive.database in jobtop.toml");
  const std::string path = SqliteArchivePath(config.directory);
  if (access(path.c_str(), F_OK) != 0) {
    return absl::InvalidArgumentError(absl::StrCat("--copy-to-database: cannot find ", path,
                                                   "; name its folder with --state-dir"));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Engine> to, PostgresEngine(config));
  const auto failure = [&](const absl::Status& status) {
    return absl::UnavailableError(absl::StrCat("cannot copy ", path, " to ", to->name(), ": ",
                                               status.message(), "; it is safe to run this again"));
  };
  const absl::StatusOr<std::unique_ptr<Database>> target = to->OpenToWrite();
  if (!target.ok()) return failure(target.status());
  // Opening the source to write upgrades it, and keeps a daemon from adding to it meanwhile.
  const std::unique_ptr<Engine> from = SqliteEngine(config.directory);
  absl::StatusOr<std::unique_ptr<Database>> source = from->OpenToWrite();
  if (absl::StartsWith(source.status().message(), "another jobtopd"))
    return absl::FailedPreconditionError(CauseOf(source.status()) + "; stop the archive first");
  RETURN_IF_ERROR(source.status());
  const absl::StatusOr<int64_t> runs =
      CopyTables(**source, **target, config.cluster, Instant::Now().wall);
  if (!runs.ok()) return failure(runs.status());
  source->reset();  // Closing writes to the file, which must not be newer than the mark.
  std::ofstream(CopyMarkPath(config.directory)) << '\n';
  std::cout << EscapeForTerminal(absl::StrCat("Copied ", FormatCount(*runs, "run"), " from ", path,
                                              " to ", to->name(),
                                              ". Move that file away once you are satisfied."))
            << '\n';
  return absl::OkStatus();
}

}  // namespace jobtop

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/shared/past_runs.h"
#include "client/shared/usage_reports.h"
#include "client/web/history_sources.h"
#include "client/web/portals.h"
#include "common/posix.h"
#include "common/status.h"

namespace jobtop {
namespace {

// Returns a path at which the pipe's text can be read again and again, until the process exits.
absl::StatusOr<std::string> KeepPipe(const std::string& path) {
  const UniqueFd pipe(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  UniqueFd copy(memfd_create("input", MFD_CLOEXEC));
  std::array<char, 65536> buffer{};
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(pipe.get(), buffer.data(), buffer.size()));
    if (count < 0) return SystemError("cannot read " + path);
    if (count == 0) return absl::StrCat("/proc/self/fd/", copy.Release());
    RETURN_IF_ERROR(WriteAll(copy.get(), {buffer.data(), static_cast<size_t>(count)}, "memory"));
  }
}

absl::StatusOr<PageSource> AskFiles(const Cluster::Shared& cluster, AccountingFiles files,
                                    const Visitor& /*visitor*/, const PageQuestion& question) {
  ProgressLine unseen;
  std::vector<std::string> warnings;
  files.warnings = &warnings;
  if (question.view == "report" || question.view == "csv") {
    ASSIGN_OR_RETURN(ShownUsage usage, UsageOfQuestion(question));
    RETURN_IF_ERROR(AddUpFiles(files, usage, unseen));
    return ReportAnswer(question, usage, warnings);
  }
  const bool is_job = question.view == "job";
  if (!is_job && question.view != "finished" && question.view != "savings")
    return absl::NotFoundError("accounting files have no such page");
  ASSIGN_OR_RETURN(const PeriodOptions period, PeriodOfQuestion(question));
  std::vector<std::string> ids;
  if (is_job) ids.push_back(question.job_id);
  files.table.needed = {RecordField::kWallTime, RecordField::kCpus, RecordField::kCpuTime};
  ASSIGN_OR_RETURN(ListedReport listed,
                   RunsInFiles(*cluster, files, {.period = period}, question.user, ids, unseen));
  std::ranges::move(warnings, std::back_inserter(listed.report.warnings));
  if (question.view == "finished") return ListAnswer(listed);
  if (question.view == "savings") return SavingsAnswer(*cluster, listed);
  if (listed.runs.size() == 0)
    return absl::NotFoundError("the files have no finished job " + question.job_id.substr(0, 100));
  ASSIGN_OR_RETURN(std::string json, SummaryPageOf(*cluster, std::move(listed)));
  return OnlyAnswer(std::move(json));
}

}  // namespace

absl::StatusOr<Portal> FilesPortal(const Cluster::Shared& cluster, AccountingFiles files) {
  const std::string title =
      absl::StrJoin(files.paths, ", ", [](std::string* out, const auto& path) {
        out->append(path == "-" ? "standard input"
                                : std::filesystem::path(path).filename().string());
      });
  for (std::string& path : files.paths) {
    std::error_code ignored;
    if (path != "-" && !std::filesystem::is_fifo(path, ignored)) continue;
    ASSIGN_OR_RETURN(path, KeepPipe(path));
  }
  ProgressLine progress("");
  RETURN_IF_ERROR(ReadFiles(
      files, [](const JobRecord& /*record*/, const auto& /*describe*/) {}, progress));
  return Portal{.description = {{"source", "files"}, {"title", title}},
                .open = std::bind_front(AskFiles, cluster, std::move(files))};
}

}  // namespace jobtop

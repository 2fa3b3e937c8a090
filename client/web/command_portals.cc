#include "client/web/portals.h"
#include "common/posix.h"
#include "common/run_channel.h"
#include "common/status.h"
#include "views/pages/job_page.h"

namespace jobtop {
namespace {

Json CommandDescription() { return {{"source", "command"}, {"title", ShortHostName()}}; }

}  // namespace

Portal RunningCommandPortal(const Cluster::Shared& cluster, const RunAmender& amend) {
  const auto open = [cluster, amend](const Visitor& /*visitor*/,
                                     const PageQuestion& question) -> absl::StatusOr<PageSource> {
    if (question.view == "stacks") return TakeStacks(*cluster, kRunJobId);
    ASSIGN_OR_RETURN(const PageSource source, FollowJob(cluster, kRunJobId, amend));
    return [source]() -> absl::StatusOr<PageUpdate> {
      absl::StatusOr<PageUpdate> update = source();
      if (update.ok() && !update->is_last && update->pause_seconds == 0) return update;
      // The command has not begun, or its summary is about to replace this server. After this kind
      // of failure, a page keeps what it has and asks again.
      return absl::UnavailableError("the command is starting or ending");
    };
  };
  return {.description = CommandDescription(), .open = open};
}

Portal EndedCommandPortal(const JobReport& report) {
  const PageSource answer = OnlyAnswer(CollectText([&report](const TextSink& out) {
    WriteSummaryPage(report, ReaderOf(report.runs), /*runs_in_detail=*/0, out);
  }));
  const auto open = [answer](const Visitor& /*visitor*/,
                             const PageQuestion& question) -> absl::StatusOr<PageSource> {
    if (question.view != "job") return absl::NotFoundError("the command has ended");
    return answer;
  };
  return {.description = CommandDescription(), .open = open};
}

}  // namespace jobtop

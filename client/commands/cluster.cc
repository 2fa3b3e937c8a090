#include <unistd.h>

#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "client/shared/job_options.h"
#include "client/terminal/frames.h"
#include "client/terminal/screen_loop.h"
#include "common/status.h"
#include "gather/cluster_plan.h"
#include "views/overview_json.h"

namespace jobtop {
namespace {

struct OverviewOptions {
  FrameOptions live;
  OverviewFold fold = OverviewFold::kNone;
  ProcessOptions rows;
  UserOptions users;
  Format format = Format::kText;
  ClusterOptions cluster;
};

void DeclareOverview(OptionList& list, OverviewOptions& options) {
  AddFrameOptions(list, options.live);
  list.AddChoice("--by", "Folds the jobs into one row for each user, account or queue.",
                 Choices<OverviewFold>{{"user", OverviewFold::kUser},
                                       {"account", OverviewFold::kAccount},
                                       {"queue", OverviewFold::kQueue},
                                       {"partition", OverviewFold::kQueue}},
                 options.fold);
  list.AddChoice("--sort", "Chooses the order of the rows. The default is waste.",
                 Choices<v1::ProcessSort>{{"waste", v1::PROCESS_SORT_UNSPECIFIED},
                                          {"cpu", v1::PROCESS_SORT_CPU},
                                          {"memory", v1::PROCESS_SORT_MEMORY},
                                          {"time", v1::PROCESS_SORT_TIME},
                                          {"id", v1::PROCESS_SORT_PID}},
                 options.rows.sort);
  list.AddText({"--filter", "TEXT",
                "Shows only the jobs whose id, user, account, queue, name or warnings hold this "
                "text."},
               options.rows.filter);
  list.AddValue({"--limit", "N", "Shows at most this many rows."}, ParseCount, options.rows.limit);
  list.AddText({"-u,--user", "USER", "Shows only this user's jobs."}, options.users.user);
  AddFormatOption(list, BasicFormats(), options.format);
  AddClusterOptions(list, options.cluster);
}

absl::StatusOr<std::optional<uid_t>> OwnerToShow(const Config& config, const UserOptions& users) {
  const bool sees_all = CallerSeesAll(config);
  if (sees_all && !users.user) return std::nullopt;
  ASSIGN_OR_RETURN(const std::optional<uid_t> owner, WhoseJobs(users));
  if (sees_all || owner == geteuid()) return owner;
  return absl::PermissionDeniedError(
      "other users' jobs are shown only to root and support staff; leave out --user to see your "
      "own");
}

absl::Status PrintOverviews(const Cluster& cluster, Subject subject, const ViewState& state,
                            const OverviewOptions& options) {
  const FrameOptions& live = options.live;
  const bool is_utf8 = AdoptLocale();
  // Like the list of jobs, this is printed once unless an option asks for frames.
  const std::optional<uint64_t> count =
      live.batch || live.frames || live.delay_seconds > 0 ? live.frames : 1;
  Feed feed(Feed::SourcesOf(cluster), std::move(subject.plan), std::move(subject.locate),
            {.delay_seconds = live.delay_seconds});
  feed.SetRequest({});
  for (uint64_t frames = 0; frames != count; ++frames) {
    ASSIGN_OR_RETURN(const LiveSnapshot snapshot, AwaitFrame(feed));
    if (options.format == Format::kJson && snapshot.overview) {
      RETURN_IF_ERROR(Print(OverviewJson(snapshot, *snapshot.overview, OverviewChoiceOf(state))));
    } else {
      RETURN_IF_ERROR(Print((frames > 0 ? "\n" : "") + FrameText(snapshot, state, is_utf8)));
    }
  }
  return absl::OkStatus();
}

absl::Status RunOverview(const OverviewOptions& options) {
  UseOwnTerminfo();
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
  ASSIGN_OR_RETURN(const std::optional<uid_t> owner, OwnerToShow(cluster->config(), options.users));
  Subject subject{
      .locate = [cluster, owner](bool /*with_others*/) { return PlanOverview(cluster, owner); }};
  ASSIGN_OR_RETURN(subject.plan, subject.locate(false));
  const ViewState state{.query = options.rows.Query(), .overview_fold = options.fold};
  const bool may_use_screen =
      !options.live.batch && options.format == Format::kText && OutputTerminal();
  std::unique_ptr<Terminal> terminal = may_use_screen ? Terminal::Open() : nullptr;
  if (terminal == nullptr) return PrintOverviews(*cluster, std::move(subject), state, options);
  return WatchOnScreen(cluster, std::move(subject), std::move(terminal),
                       {.initial_state = state,
                        .delay_seconds = options.live.delay_seconds,
                        .frames = options.live.frames})
      .status();
}

}  // namespace

const Subcommand kClusterCommand = {
    .name = "cluster",
    .summary = "Shows all running jobs live, the greatest waste first.",
    .details =
        "Root and support staff see everybody's jobs, and other users their own. Press h there for "
        "the keys, and Enter to open a job.",
    .set_up = WithOptions<OverviewOptions, DeclareOverview, RunOverview>,
};

}  // namespace jobtop

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/history_options.h"
#include "client/shared/job_options.h"
#include "client/shared/past_runs.h"
#include "common/status.h"
#include "common/text.h"
#include "common/users.h"
#include "gather/cluster_plan.h"
#include "gather/savings.h"
#include "model/waste.h"
#include "schedulers/registry/registry.h"
#include "views/digest.h"

namespace jobtop {
namespace {

struct DigestOptions {
  bool send = false;
  PeriodOptions period;
  UserOptions users;
  ClusterOptions cluster;
};

void DeclareDigest(OptionList& list, DigestOptions& options) {
  list.AddFlag("--send", "Mails the digests, if the site has set alerts.mail.", options.send);
  AddPeriodOptions(list, options.period);
  list.AddText({"-u,--user", "USER", "Makes only this user's digest, however little it has."},
               options.users.user);
  AddConfigOption(list, options.cluster.config_path);
  AddClusterNameOption(list, options.cluster);
}

absl::StatusOr<UserSavings> SavingsOfUser(const Cluster& cluster, uid_t uid,
                                          const PeriodOptions& period) {
  ProgressLine progress("");
  ASSIGN_OR_RETURN(const ListedReport listed,
                   RunsInArchive(cluster, uid, {.period = period}, progress));
  UserSavings user{.user = UserName(uid), .savings = FindSavings(cluster, listed.runs.Reader())};
  RETURN_IF_ERROR(listed.runs.status());
  return user;
}

// The archive's sums give a ceiling on each user's waste, so only the runs of those who may get a
// digest, or a place in the staff's, have to be read.
absl::StatusOr<std::vector<UserSavings>> SavingsOfAll(const Cluster& cluster,
                                                      const PeriodOptions& period,
                                                      absl::Status& failure) {
  ASSIGN_OR_RETURN(const v1::GetUsageResponse usage, cluster.archive().GetUsage(period.Query()));
  for (const v1::Shortfall& shortfall : usage.shortfalls())
    PrintError(DescribeShortfall(shortfall));
  std::vector<std::pair<double, std::string>> ceilings;
  for (const v1::UsageRow& row : usage.report().rows())
    ceilings.emplace_back(row.idle_core_seconds() + kCoresOfGpu * row.idle_gpu_seconds() +
                              row.unused_memory_byte_seconds() / kMemoryBytesOfCore,
                          row.name());
  std::ranges::sort(ceilings, std::greater());
  std::vector<UserSavings> users;
  for (const auto& [ceiling, name] : ceilings) {
    if (ceiling < 3600 * cluster.config().alerts.digest_core_hours &&
        users.size() >= kUsersForStaff && ceiling <= users[kUsersForStaff - 1].core_seconds())
      break;
    const std::optional<uid_t> uid = FindUser(name);
    if (!uid) continue;
    absl::StatusOr<UserSavings> user = SavingsOfUser(cluster, *uid, period);
    if (!user.ok()) {
      PrintError(absl::StrCat("no digest for ", name, ": ", user.status().message()));
      failure = absl::UnavailableError("some digests could not be made");
    } else if (!user->savings.empty()) {
      const auto place = std::ranges::upper_bound(users, user->core_seconds(), std::greater(),
                                                  &UserSavings::core_seconds);
      users.insert(place, *std::move(user));
    }
  }
  return users;
}

// Returns the digests with their addresses. The staff's has none if the site names no staff.
absl::StatusOr<std::vector<Mail>> DigestsOfAll(const Cluster& cluster, const PeriodOptions& period,
                                               const DigestScope& scope, absl::Status& failure) {
  const AlertSettings& settings = cluster.config().alerts;
  ASSIGN_OR_RETURN(const std::vector<UserSavings> users, SavingsOfAll(cluster, period, failure));
  ASSIGN_OR_RETURN(const v1::ChooseMailResponse choices,
                   cluster.archive().ChooseMail(std::nullopt));
  std::vector<Mail> mails = {StaffDigest(users, scope)};
  mails[0].to = settings.staff_mail;
  for (const UserSavings& user : users) {
    if (user.core_seconds() < 3600 * settings.digest_core_hours ||
        settings.RulesFor("", "", user.user).exempt.size() >= kEventNames.size() ||
        std::ranges::count(choices.refusing_uids(), FindUser(user.user)) > 0)
      continue;
    mails.push_back(UserDigest(user, scope));
    mails.back().to = {MailAddressOf(user.user, settings.mail_domain)};
  }
  return mails;
}

absl::Status PrintOrSend(std::vector<Mail> mails, const AlertSettings& settings, bool sends) {
  absl::Status failure;
  for (Mail& mail : mails) {
    const std::string to = absl::StrJoin(mail.to, ", ");
    mail.from = settings.mail_from;
    if (!sends) {
      RETURN_IF_ERROR(Print(absl::StrCat(&mail == mails.data() ? "" : "\n",
                                         to.empty() ? "" : "To: " + EscapeForTerminal(to) + "\n",
                                         "Subject: ", EscapeForTerminal(mail.subject), "\n\n",
                                         EscapeLines(mail.body))));
    } else if (const absl::Status status =
                   to.empty() ? absl::OkStatus() : SendMail(mail, settings.timeout_seconds);
               !status.ok()) {
      PrintError(absl::StrCat("cannot send the digest to ", to, ": ", status.message()));
      failure = absl::UnavailableError("some digests could not be sent");
    }
  }
  return failure;
}

absl::Status RunDigest(const DigestOptions& options) {
  constexpr double kWeekSeconds = 7 * 86400;
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenClusterForHistory(options.cluster));
  const Config& config = cluster->config();
  const bool is_for_all = CallerSeesAll(config) && !options.users.user;
  if (options.send && !is_for_all)
    return absl::InvalidArgumentError(
        "--send is for root or support staff, and for all users at once");
  if (options.send && !config.alerts.mail && !config.alerts.dry_run)
    return absl::FailedPreconditionError(
        "nothing is sent until alerts.mail is set; leave out --send to read the digests");
  const double until_time = options.period.until_time.value_or(Instant::Now().wall);
  const DigestScope scope{
      .cluster = options.cluster.cluster_name.value_or(OwnClusterName(config)),
      .since_time = options.period.since_time.value_or(until_time - kWeekSeconds),
      .until_time = until_time,
      .help_url = config.advice.help_url,
      .portal_url = config.web.url};
  const PeriodOptions period{.since_time = scope.since_time, .until_time = until_time};
  if (is_for_all) {
    absl::Status failure;
    ASSIGN_OR_RETURN(std::vector<Mail> mails, DigestsOfAll(*cluster, period, scope, failure));
    RETURN_IF_ERROR(
        PrintOrSend(std::move(mails), config.alerts, options.send && !config.alerts.dry_run));
    return failure;
  }
  ASSIGN_OR_RETURN(const std::optional<uid_t> owner, WhoseJobs(options.users));
  ASSIGN_OR_RETURN(const UserSavings user,
                   SavingsOfUser(*cluster, owner.value_or(geteuid()), period));
  if (user.savings.empty())
    return Print("No job that ended in that time wasted anything worth a mention.\n");
  return PrintOrSend({UserDigest(user, scope)}, config.alerts, /*sends=*/false);
}

}  // namespace

const Subcommand kDigestCommand = {
    .name = "digest",
    .summary = "Shows the biggest savings in your jobs of the last week.",
    .details =
        "For root and support staff, it shows the ten users who wasted the most, and the digest of "
        "each user who wasted much. jobtop-digest.timer mails those every week.",
    .set_up = WithOptions<DigestOptions, DeclareDigest, RunDigest>,
};

}  // namespace jobtop

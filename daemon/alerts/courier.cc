#include "daemon/alerts/courier.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/mail.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/subprocess.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/archive/tables/watched_jobs.h"
#include "schedulers/diagnosis.h"
#include "views/alerts.h"

namespace jobtop {
namespace {

constexpr double kDaySeconds = 86400;
constexpr double kFirstRetrySeconds = 2;
constexpr double kLongestRetrySeconds = 600;

absl::StatusOr<bool> RunSiteCommand(const AlertSettings& settings, const Delivery& delivery) {
  if (delivery.outbox.is_dry) {
    spdlog::info("dry run: the command would get {}",
                 std::string(absl::StripAsciiWhitespace(delivery.record)));
    return true;
  }
  ASSIGN_OR_RETURN(const CommandResult result,
                   RunCommand({.arguments = settings.command,
                               .unset_prefixes = {"NOTIFY_SOCKET=", "WATCHDOG_"},
                               .timeout_seconds = settings.timeout_seconds,
                               .input = delivery.record}));
  if (result.succeeded) return true;
  const absl::string_view errors = absl::StripAsciiWhitespace(result.errors).substr(0, 500);
  return absl::UnavailableError(absl::StrCat(
      settings.command[0], result.timed_out ? " did not finish within alerts.timeout" : " failed",
      errors.empty() ? "" : ": ", errors));
}

void LogDryMail(const Mail& mail) {
  spdlog::info("dry run: {} would get the mail '{}'", EscapeForTerminal(mail.to[0]),
               EscapeForTerminal(mail.subject));
  for (const absl::string_view line : absl::StrSplit(mail.body, '\n'))
    spdlog::info("dry run: | {}", EscapeForTerminal(line));
}

}  // namespace

std::optional<Outbox> Courier::OutboxFor(const AlertSettings& settings) const {
  const bool is_on = channel_ == AlertChannel::kMail ? settings.mail : !settings.command.empty();
  if (!is_on && !settings.dry_run) return std::nullopt;
  return Outbox{.channel = channel_, .is_dry = settings.dry_run};
}

absl::StatusOr<bool> Courier::SendAlertMail(const AlertSettings& settings,
                                            const Delivery& delivery) const {
  std::set<uid_t> refusals;
  int64_t sent_today = 0;
  std::vector<std::string> job_ids;
  RETURN_IF_ERROR(context_.read([&](Database& database) {
    ASSIGN_OR_RETURN(refusals, ReadMailRefusals(database, delivery.cluster));
    ASSIGN_OR_RETURN(sent_today,
                     CountSentLike(database, delivery, context_.clock->Now().wall - kDaySeconds));
    ASSIGN_OR_RETURN(
        job_ids, JobsOfMail(database, delivery.name, delivery.outbox.is_dry, delivery.made_time));
    return absl::OkStatus();
  }));
  store::DraftMail draft;
  if (!draft.ParseFromString(delivery.record)) return absl::DataLossError("its draft is damaged");
  const double mails_left = settings.daily_limit - static_cast<double>(sent_today);
  if (refusals.contains(delivery.uid) || mails_left < 1) {
    spdlog::info("no mail about job {} goes to {}, who has {}", EscapeForTerminal(draft.job_id()),
                 EscapeForTerminal(draft.user()),
                 refusals.contains(delivery.uid) ? "opted out" : "reached alerts.daily_limit");
    return false;
  }
  Mail mail = FinishAlertMail(draft, std::move(job_ids), /*is_last_of_day=*/mails_left < 2);
  mail.from = settings.mail_from;
  mail.to = {MailAddressOf(draft.user(), settings.mail_domain)};
  if (delivery.outbox.is_dry) {
    LogDryMail(mail);
    return true;
  }
  RETURN_IF_ERROR(SendMail(mail, settings.timeout_seconds));
  return true;
}

absl::Status Courier::StoreOutcome(Delivery delivery, const absl::StatusOr<bool>& outcome) const {
  const double now = context_.clock->Now().wall;
  const double wait =
      std::ldexp(kFirstRetrySeconds, static_cast<int>(std::min<int64_t>(delivery.failures, 20)));
  const bool gives_up =
      now - delivery.made_time > kDaySeconds || absl::IsInvalidArgument(outcome.status());
  delivery.failures = outcome.ok() ? 0 : delivery.failures + 1;
  if (!outcome.ok())
    spdlog::error("cannot deliver the alert {}: {}; {}", EscapeForTerminal(delivery.name),
                  EscapeForTerminal(outcome.status().message()),
                  gives_up ? "giving up" : "it will be tried again");
  return context_.write([&](Database& database) {
    if (!outcome.ok() && !gives_up)
      return PostponeDelivery(database, delivery, now + std::min(wait, kLongestRetrySeconds));
    return EndDelivery(database, delivery,
                       outcome.value_or(false) ? std::optional(now) : std::nullopt);
  });
}

bool Courier::DeliverOne() const {
  const std::shared_ptr<const Config> config = context_.config();
  const AlertSettings& settings = config->alerts;
  const std::optional<Outbox> outbox = OutboxFor(settings);
  if (!outbox) return false;
  const double now = context_.clock->Now().wall;
  std::optional<Delivery> delivery;
  const auto find = [&](Database& database) {
    ASSIGN_OR_RETURN(delivery, FindDueDelivery(database, *outbox, now));
    return absl::OkStatus();
  };
  const auto claim = [&](Database& database) {
    RETURN_IF_ERROR(find(database));
    return delivery ? PostponeDelivery(database, *delivery, now + 2 * settings.timeout_seconds)
                    : absl::OkStatus();
  };
  if (!context_.read(find).ok() || !delivery || !context_.write(claim).ok() || !delivery)
    return false;
  absl::StatusOr<bool> outcome = absl::DeadlineExceededError("it is over a day old");
  if (now - delivery->made_time <= kDaySeconds)
    outcome = channel_ == AlertChannel::kMail ? SendAlertMail(settings, *delivery)
                                              : RunSiteCommand(settings, *delivery);
  return StoreOutcome(*std::move(delivery), outcome).ok();
}

void Courier::Diagnose(std::vector<v1::Diagnosis>& found) const {
  const std::shared_ptr<const Config> config = context_.config();
  const AlertSettings& settings = config->alerts;
  const std::optional<Outbox> outbox = OutboxFor(settings);
  if (!outbox || outbox->is_dry) return;
  const bool is_mail = channel_ == AlertChannel::kMail;
  const std::string loss = is_mail ? "The mails about jobs." : "What the command does with alerts.";
  absl::Status program = is_mail ? CheckSendmail() : absl::OkStatus();
  if (!is_mail && access(settings.command[0].c_str(), X_OK) != 0)
    program = SystemError("cannot run " + settings.command[0]);
  if (!program.ok())
    return found.push_back(
        ErrorOf("alerts",
                {absl::StrCat("the archive ", program.message()), loss,
                 is_mail ? "Install a mail server on the archive's host."
                         : "Correct alerts.command. Its arguments go in a list after the path."}));
  int64_t failing = 0;
  const auto count = [&](Database& database) {
    ASSIGN_OR_RETURN(failing,
                     CountFailing(database, *outbox, context_.clock->Now().wall - 2 * kDaySeconds));
    return absl::OkStatus();
  };
  if (!context_.read(count).ok() || failing == 0) return;
  found.push_back(
      ErrorOf("alerts", {absl::StrCat(is_mail ? "sendmail" : "alerts.command",
                                      " has failed or hung on ", FormatCount(failing, "alert")),
                         loss + " Each alert is tried again for a day.",
                         "'journalctl -u jobtop-archive' has the cause."}));
}

}  // namespace jobtop

#include "daemon/alerts/alerter.h"

#include <algorithm>

#include "common/alternatives.h"
#include "common/status.h"
#include "schedulers/diagnosis.h"

namespace jobtop {

Alerter::Alerter(const AlertContext& context)
    : context_(context),
      examining_(*context.clock, [this] { return Pause(examiner_.Examine()); }),
      commanding_(*context.clock, [this] { return Pause(commands_.DeliverOne()); }),
      mailing_(*context.clock, [this] { return Pause(mails_.DeliverOne()); }) {}

double Alerter::Pause(bool has_more) const {
  constexpr double kLongestPauseSeconds = 2;
  if (has_more) return 0;
  return std::min(kLongestPauseSeconds, context_.config()->scheduler.query_interval_seconds);
}

void Alerter::Diagnose(std::vector<v1::Diagnosis>& found) const {
  const std::shared_ptr<const Config> config = context_.config();
  const AlertSettings& settings = config->alerts;
  if (!settings.is_on()) return;
  const size_t others = found.size();
  if (const absl::Status status = examiner_.status(); !status.ok())
    found.push_back(WarningOf(
        "alerts", {"the archive could not look at a running job: " + CauseOf(status),
                   "Alerts about that job, until the archive can.",
                   "See that the archive's host can ask the scheduler, and reach the nodes."}));
  commands_.Diagnose(found);
  mails_.Diagnose(found);
  if (found.size() > others) return;
  std::vector<std::string> channels;
  if (!settings.command.empty()) channels.push_back("to " + settings.command[0]);
  if (settings.mail) channels.emplace_back("by mail");
  found.push_back(AllWell("alerts", settings.dry_run ? "alerts are only logged, as a dry run"
                                                     : "alerts go " + JoinWithAnd(channels)));
}

}  // namespace jobtop

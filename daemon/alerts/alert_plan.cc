#include "daemon/alerts/alert_plan.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/whole_number.h"
#include "model/events.h"
#include "model/job_ids.h"
#include "model/report/event_text.h"

namespace jobtop {
namespace {

constexpr double kLookAgainSeconds = 60;

// How long an event of this kind must last, if it is one of those that waste the cluster.
std::optional<double> WasteThreshold(v1::EventKind kind, const AlertRules& rules) {
  if (kind == v1::EVENT_KIND_STALLED) return rules.stalled_after_seconds;
  if (kind == v1::EVENT_KIND_IDLE_NODES) return rules.idle_after_seconds;
  if (kind == v1::EVENT_KIND_IDLE_GPUS) return rules.idle_gpus_after_seconds;
  return std::nullopt;
}

// How much longer the event must go on before it has passed the job's own threshold.
double SecondsUntilItCounts(const v1::Event& event, const AlertRules& rules) {
  if (const std::optional<double> threshold = WasteThreshold(event.kind(), rules))
    return *threshold - (event.end_time() - event.start_time());
  const bool is_too_low = event.kind() == v1::EVENT_KIND_MEMORY_LIMIT && !event.has_full_time() &&
                          100 * event.memory_share() < rules.memory_percent;
  return is_too_low ? kLookAgainSeconds : 0;
}

// The alerts that there have been about one event.
struct EarlierAlerts {
  EarlierAlerts(const v1::Event& event, const std::vector<PastAlert>& past) {
    for (const PastAlert& alert : past) {
      if (alert.kind != event.kind() || alert.seen_time < event.start_time()) continue;
      ++count;
      is_one_waiting |= !alert.told_time;
      told_time = std::max(told_time, alert.told_time.value_or(0));
    }
  }

  int count = 0;
  bool is_one_waiting = false;
  double told_time = 0;
};

// A reminder waits for the alert before it, so that a user always has the time between the two.
double SecondsUntilReminder(const EarlierAlerts& earlier, double threshold, double now) {
  if (earlier.is_one_waiting) return threshold;
  return earlier.told_time + std::ldexp(threshold, earlier.count - 1) - now;
}

}  // namespace

AlertPlan PlanAlerts(const std::string& cluster, const v1::Run& run, const AlertRules& rules,
                     const std::vector<PastAlert>& past, double now) {
  AlertPlan plan;
  for (const v1::Event& event : run.events()) {
    if (std::ranges::count(rules.exempt, EventName(event.kind())) > 0 ||
        (event.lasts() && run.facts().state() == v1::JOB_STATE_SUSPENDED))
      continue;
    const bool is_ongoing = IsOngoing(event, run);
    const std::optional<double> threshold = WasteThreshold(event.kind(), rules);
    const EarlierAlerts earlier(event, past);
    if (earlier.count > 0 && !(is_ongoing && threshold)) continue;
    double wait = earlier.count == 0 ? SecondsUntilItCounts(event, rules)
                                     : SecondsUntilReminder(earlier, threshold.value_or(0), now);
    if (wait <= 0) {
      plan.alerts.push_back(
          {.id = absl::StrCat(cluster, "/", run.facts().job_id(), "/", EventName(event.kind()), "/",
                              WholeNumber(event.start_time()), "/", earlier.count),
           .reminder = earlier.count,
           .time = now,
           .event = event});
      wait = std::ldexp(threshold.value_or(INFINITY), earlier.count);
    }
    if (is_ongoing) plan.next_time = std::min(plan.next_time, now + wait);
  }
  return plan;
}

std::string MailNameOfKind(const std::string& cluster, v1::EventKind kind, const v1::Run& run) {
  return absl::StrCat(cluster, "/", run.facts().uid(), "/", WholeJobId(run.facts().display_id()),
                      "/", WasteThreshold(kind, {}) ? "waste" : EventName(kind));
}

std::string MailNameOf(const std::string& cluster, const v1::Event& event, const v1::Run& run) {
  // A warning of a kill is of no use once the job has been killed, or has got by.
  if (event.kind() == v1::EVENT_KIND_MEMORY_LIMIT &&
      (!IsOngoing(event, run) || run.usage().oom_kills() > 0))
    return "";
  return MailNameOfKind(cluster, event.kind(), run);
}

}  // namespace jobtop

// Decides which of a run's events are due for an alert. It is free of I/O.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "common/alert_settings.h"
#include "daemon/archive/tables/watched_jobs.h"
#include "jobtop/v1/run.pb.h"
#include "views/alerts.h"

namespace jobtop {

struct AlertPlan {
  std::vector<Alert> alerts;
  double next_time = INFINITY;  // When another may be due, if nothing changes.
};

// An event gets one alert. A stall or idleness that goes on gets reminders too, each after twice as
// long a wait as the one before. `past` are the job's earlier alerts.
AlertPlan PlanAlerts(const std::string& cluster, const v1::Run& run, const AlertRules& rules,
                     const std::vector<PastAlert>& past, double now);

// Names the mail that covers an alert, or returns "" if the alert is not worth one. All the tasks
// of an array share their mails, and so do a stall and the idleness that comes with it.
std::string MailNameOf(const std::string& cluster, const v1::Event& event, const v1::Run& run);

// The name that an event of this kind has if it is worth a mail.
std::string MailNameOfKind(const std::string& cluster, v1::EventKind kind, const v1::Run& run);

}  // namespace jobtop

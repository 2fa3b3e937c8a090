// The settings under [alerts]. docs/alerts.md describes them.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace jobtop {

// The names of the kinds of event, in the order of v1::EventKind.
inline constexpr auto kEventNames =
    std::to_array<const char*>({"stalled", "idle-nodes", "idle-gpus", "memory-limit", "oom-kill",
                                "hardware-fault", "left-behind"});

// When something counts as an event, and whose events are not delivered.
struct AlertRules {
  double stalled_after_seconds = 900;
  double idle_after_seconds = 1800;
  double idle_gpus_after_seconds = 1800;
  double memory_percent = 95;
  std::vector<std::string> exempt;  // Some of kEventNames.
};

// The rules that one table, such as [alerts.queue.debug], changes.
struct AlertOverrides {
  std::optional<double> stalled_after_seconds;
  std::optional<double> idle_after_seconds;
  std::optional<double> idle_gpus_after_seconds;
  std::optional<double> memory_percent;
  std::optional<std::vector<std::string>> exempt;
};

struct AlertSettings {
  std::vector<std::string> command;  // The program and its arguments, or nothing.
  bool mail = false;
  bool dry_run = false;
  double timeout_seconds = 30;
  double daily_limit = 5;
  std::string mail_from;    // Empty leaves the sender to sendmail.
  std::string mail_domain;  // Empty leaves the domain of users' addresses to sendmail.
  std::vector<std::string> staff_mail;
  double digest_core_hours = 1000;

  AlertOverrides general;
  std::map<std::string, AlertOverrides> of_queue;
  std::map<std::string, AlertOverrides> of_qos;
  std::map<std::string, AlertOverrides> of_user;

  bool is_on() const { return !command.empty() || mail || dry_run; }

  // The rules for one job. A user's table prevails over a QOS's, and that over a queue's.
  AlertRules RulesFor(const std::string& queue, const std::string& qos,
                      const std::string& user) const;

  // The lowest thresholds that any job can have, and no exemption. Nodes go by these, since only
  // the scheduler can be trusted to name a job's queue and QOS.
  AlertRules KeenestRules() const;
};

}  // namespace jobtop

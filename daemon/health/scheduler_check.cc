#include "daemon/health/scheduler_check.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "common/clock.h"
#include "common/status.h"
#include "schedulers/diagnosis.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// A bad result is reused only briefly, because an administrator who has fixed the cause soon asks
// again.
constexpr double kFlawLifeSeconds = 5;
// The doctor waits 2 s for a daemon.
constexpr std::chrono::milliseconds kCheckTimeout(1500);

// The scheduler is detected afresh, since its commands may have appeared since the daemon started.
std::vector<v1::Diagnosis> CheckScheduler(const Config::Scheduler& config,
                                          const std::string& host) {
  if (config.name == "none") return {AllWell("scheduler", "none, as configured")};
  const std::vector<std::unique_ptr<Scheduler>> all = AllSchedulers(config);
  const Scheduler* scheduler = DetectScheduler(all, config);
  if (scheduler == nullptr || !scheduler->FindCommand()) {
    return {WarningOf("scheduler", {"jobtopd cannot find the scheduler's commands",
                                    "In the summary in a job's output, what the job asked for and "
                                    "what it used on its other nodes.",
                                    "Put PATH and the scheduler's variables in "
                                    "/etc/jobtop/environment, and restart jobtopd."})};
  }
  std::vector<v1::Diagnosis> found = scheduler->DiagnoseNode(host);
  if (std::ranges::count(found, "scheduler", &v1::Diagnosis::check) == 0)
    found.push_back(AllWell("scheduler", "jobtopd can ask " + scheduler->title()));
  return found;
}

bool IsFlaw(const v1::Diagnosis& diagnosis) {
  return diagnosis.severity() != v1::SEVERITY_UNSPECIFIED;
}

}  // namespace

std::vector<v1::Diagnosis> SchedulerCheck::Diagnose(const Config::Scheduler& config,
                                                    const std::string& host,
                                                    const absl::Status& recent_failure) {
  std::shared_future<std::vector<v1::Diagnosis>> result;
  {
    const absl::MutexLock lock(&mutex_);
    const bool was_sound = result_.valid() &&
                           result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready &&
                           std::ranges::none_of(result_.get(), IsFlaw);
    const double life_seconds =
        std::min(config.query_interval_seconds, was_sound ? INFINITY : kFlawLifeSeconds);
    if (!result_.valid() || Uptime() - started_uptime_ > life_seconds) {
      const auto task = std::make_shared<std::packaged_task<std::vector<v1::Diagnosis>()>>(
          [config, host] { return CheckScheduler(config, host); });
      auto next = task->get_future();
      if (checks_.TrySubmit([task] { (*task)(); })) {
        result_ = std::move(next);
        started_uptime_ = Uptime();
      }
    }
    result = result_;
  }

  const std::string loss = "Grades and advice in the jobs' output.";
  if (!result.valid() || result.wait_for(kCheckTimeout) != std::future_status::ready) {
    return {WarningOf("scheduler", {"the scheduler is slow to answer jobtopd", loss,
                                    "Run the scheduler's commands as root on that node, and see "
                                    "what they wait for."})};
  }
  std::vector<v1::Diagnosis> found = result.get();
  const auto is_flaw = [](const v1::Diagnosis& each) {
    return each.check() == "scheduler" && IsFlaw(each);
  };
  if (!recent_failure.ok() && std::ranges::none_of(found, is_flaw)) {
    found.push_back(WarningOf(
        "scheduler", {"jobtopd's last query about a job failed: " + CauseOf(recent_failure), loss,
                      "If it keeps failing, 'journalctl -u jobtopd' has each cause."}));
  }
  return found;
}

}  // namespace jobtop

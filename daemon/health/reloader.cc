#include "daemon/health/reloader.h"

#include <spdlog/spdlog.h>

#include "absl/strings/str_cat.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/text.h"
#include "schedulers/diagnosis.h"

namespace jobtop {

absl::StatusOr<std::string> Reloader::TryReload(
    const std::function<absl::Status(const Settings&)>& apply) {
  ASSIGN_OR_RETURN(Config config, load_());
  std::string keys = KeepFixedKeys(settings_.config, config);
  ASSIGN_OR_RETURN(Settings fresh, Settings::Prepare(config, &settings_));
  RETURN_IF_ERROR(apply(fresh));
  settings_ = std::move(fresh);
  return keys;
}

void Reloader::Reload(const std::function<absl::Status(const Settings&)>& apply) {
  const absl::StatusOr<std::string> keys = TryReload(apply);
  const absl::MutexLock lock(&mutex_);
  restart_keys_ = keys;
  if (!keys.ok()) {
    CountIncident(Incident::kReloadError);
    spdlog::error("the old configuration is kept, because the new one cannot be used: {}",
                  EscapeForTerminal(keys.status().message()));
  } else if (keys->empty()) {
    spdlog::info("the configuration was reloaded");
  } else {
    spdlog::warn("the configuration was reloaded, but a change of {} needs a restart", *keys);
  }
}

void Reloader::Diagnose(std::vector<v1::Diagnosis>& found) const {
  const absl::MutexLock lock(&mutex_);
  if (!restart_keys_.ok()) {
    found.push_back(ErrorOf(
        "config", {absl::StrCat("the last reload failed: ", restart_keys_.status().message()),
                   "The changes to the configuration. If jobtopd stops, it will not start again "
                   "with this file.",
                   "Correct the file, and run 'systemctl reload jobtopd'."}));
  } else if (!restart_keys_->empty()) {
    found.push_back(WarningOf(
        "config", {*restart_keys_ + " changed since jobtopd started",
                   "The effect of that change, which needs a restart.", "Restart jobtopd."}));
  }
}

}  // namespace jobtop

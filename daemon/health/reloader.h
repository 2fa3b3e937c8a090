#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "daemon/health/settings.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// Holds the settings in use, and replaces them with a new configuration only if all of it is good.
class Reloader {
 public:
  using Loader = std::function<absl::StatusOr<Config>()>;

  Reloader(Settings settings, Loader load)
      : settings_(std::move(settings)), load_(std::move(load)) {}

  // Both are for the main thread. If `apply` fails, it must have changed nothing.
  const Settings& settings() const { return settings_; }
  void Reload(const std::function<absl::Status(const Settings&)>& apply);

  // How the last reload went. Thread-safe.
  void Diagnose(std::vector<v1::Diagnosis>& found) const;

 private:
  absl::StatusOr<std::string> TryReload(const std::function<absl::Status(const Settings&)>& apply);

  Settings settings_;
  const Loader load_;
  mutable std::mutex mutex_;
  absl::StatusOr<std::string> waiting_keys_ = "";
};

}  // namespace jobtop

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "daemon/health/settings.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// Holds the settings in use, and replaces them with a new configuration only if all of it is good.
class Reloader {
 public:
  using Loader = std::function<absl::StatusOr<Config>()>;

  Reloader(Settings settings, Loader load)
      : settings_(std::move(settings)), load_(std::move(load)) {}

  // Only the main thread may call these two. If `apply` fails, it must have changed nothing.
  const Settings& settings() const { return settings_; }
  void Reload(const std::function<absl::Status(const Settings&)>& apply);

  // Adds a diagnosis if the last reload failed, or changed keys that need a restart. Thread-safe.
  void Diagnose(std::vector<v1::Diagnosis>& found) const;

 private:
  absl::StatusOr<std::string> TryReload(const std::function<absl::Status(const Settings&)>& apply);

  Settings settings_;
  const Loader load_;
  mutable absl::Mutex mutex_;
  // The last reload's error, or the keys that it changed and that need a restart.
  absl::StatusOr<std::string> restart_keys_ ABSL_GUARDED_BY(mutex_) = "";
};

}  // namespace jobtop

#pragma once

#include <functional>
#include <memory>

#include "common/clock.h"
#include "common/config.h"
#include "daemon/records/database.h"

namespace jobtop {

// What the archive lends to the code for alerts. The functions are thread-safe.
struct AlertContext {
  using Work = std::function<absl::Status(Database&)>;

  // Both run `work` on the archive's database, and may run it twice.
  std::function<absl::Status(const Work& work)> read;
  std::function<absl::Status(const Work& work)> write;
  std::function<std::shared_ptr<const Config>()> config;
  Clock* clock = nullptr;
};

}  // namespace jobtop

#include "schedulers/lsf/lsf_module.h"

#include "schedulers/lsf/lsf_accounting.h"
#include "schedulers/lsf/lsf_layout.h"
#include "schedulers/lsf/lsf_scheduler.h"
#include "schedulers/lsf/lsf_traits.h"

namespace jobtop {
namespace {

std::unique_ptr<Scheduler> MakeLsfScheduler(const Config::Scheduler& config) {
  return std::make_unique<LsfScheduler>(config.timeout_seconds);
}

}  // namespace

SchedulerModule LsfModule() {
  static const LsfLayout kLayout;
  return {.name = "lsf",
          .title = "LSF",
          .command = "bjobs",
          .traits = kLsfTraits,
          .layout = &kLayout,
          .make_scheduler = MakeLsfScheduler,
          .accounting = LsfAccounting()};
}

}  // namespace jobtop

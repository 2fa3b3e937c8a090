#include "schedulers/gridengine/ge_module.h"

#include "schedulers/gridengine/ge_accounting.h"
#include "schedulers/gridengine/ge_layout.h"
#include "schedulers/gridengine/ge_scheduler.h"
#include "schedulers/gridengine/ge_traits.h"

namespace jobtop {
namespace {

std::unique_ptr<Scheduler> MakeGeScheduler(const Config::Scheduler& config) {
  return std::make_unique<GeScheduler>(config.timeout_seconds);
}

}  // namespace

SchedulerModule GeModule() {
  static const GeLayout kLayout;
  return {.name = "gridengine",
          .title = "Grid Engine",
          .command = "qstat",
          .traits = kGeTraits,
          .layout = &kLayout,
          .make_scheduler = MakeGeScheduler,
          .accounting = GeAccounting()};
}

}  // namespace jobtop

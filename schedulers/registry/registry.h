// Every scheduler that jobtop knows.
#pragma once

#include <memory>
#include <vector>

#include "common/config.h"
#include "schedulers/job_layout.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// The layouts live as long as the program.
std::vector<const JobLayout*> AllJobLayouts();

std::vector<std::unique_ptr<Scheduler>> AllSchedulers(const Config::Scheduler& config);

// The one that the configuration names, or else the one whose command comes first in PATH, with
// those that are set up before those that are only installed. Null if there is none.
const Scheduler* DetectScheduler(const std::vector<std::unique_ptr<Scheduler>>& schedulers,
                                 const Config::Scheduler& config);

}  // namespace jobtop

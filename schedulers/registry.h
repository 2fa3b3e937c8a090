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

}  // namespace jobtop

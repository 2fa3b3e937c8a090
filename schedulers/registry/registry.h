// Every scheduler that jobtop knows. All of these functions are thread-safe.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/config.h"
#include "schedulers/scheduler_module.h"

namespace jobtop {

// The modules live as long as the program, and so do the traits and layouts below.
const std::vector<SchedulerModule>& SchedulerModules();

// Returns the module with this name. Any other name, such as that in the records of `jobtop run`,
// gets a module with neutral traits and no other pieces.
const SchedulerModule& ModuleNamed(absl::string_view name);

// Returns the traits of the scheduler that ran a job.
const SchedulerTraits& TraitsOf(const v1::Facts& facts);

std::vector<const JobLayout*> AllJobLayouts();
std::vector<std::unique_ptr<Scheduler>> AllSchedulers(const Config::Scheduler& config);
std::vector<AccountingFormat> AllAccountingFormats();

// Returns the scheduler that the configuration names, or else the one whose command comes first in
// PATH. Within one folder of PATH, a scheduler that is set up comes before one that is only
// installed. Returns null if there is none. This may run a scheduler's command.
const Scheduler* DetectScheduler(const std::vector<std::unique_ptr<Scheduler>>& schedulers,
                                 const Config::Scheduler& config);

// Returns the commands that DetectScheduler looks for, as in "squeue, qstat or bjobs".
std::string SchedulerCommandNames();

// Checks the value of the setting scheduler.name. An error lists the values that it can have.
absl::Status CheckSchedulerName(const std::string& name);

// Checks the value of --columns with the formats that are tables. One of them has to accept it.
absl::Status CheckAccountingColumns(const std::vector<std::string>& columns);

// Returns the cluster that the environment selects, or "" for this host's own.
std::string ClusterInEnvironment();

// Returns the name under which the archive keeps this host's cluster: archive.cluster, or else the
// scheduler's name for the cluster, or else "". This may read the scheduler's files.
std::string OwnClusterName(const Config& config);

// Checks that `scheduler`, which may be null, can ask another cluster, as --cluster needs.
absl::Status CheckAsksOtherClusters(const Scheduler* scheduler);

}  // namespace jobtop

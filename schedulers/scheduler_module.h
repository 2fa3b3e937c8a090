// The one value through which the rest of jobtop reaches a scheduler's folder.
#pragma once

#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "accounting/format_reader.h"
#include "common/config.h"
#include "model/scheduler_traits.h"
#include "schedulers/job_layout.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Everything that one scheduler provides. Only `name` and `title` are required: a piece that is
// left out gives neutral behaviour, and never that of another scheduler.
struct SchedulerModule {
  absl::string_view name;      // The name in records and in the configuration, such as "pbs".
  absl::string_view title;     // The name in a sentence, such as "PBS".
  absl::string_view relative;  // Another product that goes by `name` too, such as "Torque".
  absl::string_view command;   // The command that shows that it is installed, such as "qstat".

  SchedulerTraits traits;

  // How a node recognises the scheduler's jobs. The layout lives as long as the program.
  const JobLayout* layout = nullptr;

  // Makes the object that runs the scheduler's commands. Making it runs none.
  std::unique_ptr<Scheduler> (*make_scheduler)(const Config::Scheduler& config) = nullptr;

  AccountingFormat accounting;

  // Returns the cluster that the environment selects, or "" for this host's own. Only a scheduler
  // whose commands can ask another cluster has this function, and --cluster needs it.
  std::string (*cluster_in_environment)() = nullptr;

  // Returns the name of this host's cluster, or "" if the scheduler's files do not give it. It runs
  // no command.
  std::string (*own_cluster)() = nullptr;
};

}  // namespace jobtop

// Building the findings of `jobtop doctor`. Each finding belongs to a named check, such as "hook".
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// The name of the check that nodes can be reached at the addresses that the scheduler gives.
inline constexpr const char* kAddressesCheck = "addresses";

// Returns the finding of a check that passed.
v1::Diagnosis AllWell(const std::string& check, const std::string& found);

// What a check found to be wrong, what users lose by it, and how an administrator can fix it.
struct Flaw {
  std::string found;
  std::string loss;
  std::string fix;
};
v1::Diagnosis WarningOf(const std::string& check, const Flaw& flaw);
v1::Diagnosis ErrorOf(const std::string& check, const Flaw& flaw);

// Returns the error for a doctor whose `command` has failed. `queues` is the scheduler's word for
// them, such as "partitions".
v1::Diagnosis DoctorCannotAsk(const absl::Status& failure, const std::string& command,
                              const std::string& queues = "queues");

// Returns the error for a daemon whose query of its scheduler has failed.
v1::Diagnosis DaemonCannotAsk(const absl::Status& failure, const std::string& fix);

// Returns the path at which this installation has the hook of that name.
std::string HookPath(const std::string& hook);

// Returns whether `program` is that hook, or a copy of it, or a script that names it.
bool RunsHook(const std::string& program, const std::string& hook);

// The user as whom a scheduler runs its hook.
enum class HookUser { kJobOwner, kRoot };

// Checks that `program`, which the scheduler runs after a job, runs jobtop's `hook`. `setting`
// names the place where the site configures it, and `program` is empty if that is not set.
v1::Diagnosis CheckHook(const std::string& setting, const std::string& program,
                        const std::string& hook, const std::string& how_to_set,
                        HookUser user = HookUser::kJobOwner);

// Returns the error that the site's own epilogue, `program`, does not run, because jobtop's hook
// has taken its place. `reason` says how.
v1::Diagnosis DisplacedHookError(const std::string& reason, const std::string& program,
                                 const std::string& fix);

}  // namespace jobtop

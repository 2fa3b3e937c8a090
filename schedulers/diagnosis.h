// Wording the findings of `jobtop doctor`.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// The check that nodes can be reached at the addresses that the scheduler gives.
inline constexpr const char* kAddressesCheck = "addresses";

v1::Diagnosis AllWell(const std::string& check, const std::string& found);

struct Flaw {
  std::string found;
  std::string loss;
  std::string fix;
};
v1::Diagnosis WarningOf(const std::string& check, const Flaw& flaw);
v1::Diagnosis ErrorOf(const std::string& check, const Flaw& flaw);

// A daemon's query of its scheduler has failed.
v1::Diagnosis DaemonCannotAsk(const absl::Status& failure, const std::string& fix);

// Where this installation has the hook of that name.
std::string HookPath(const std::string& hook);

// Whether `program` is that hook, or a copy of it, or a script that names it.
bool RunsHook(const std::string& program, const std::string& hook);

// Judges what the scheduler runs after a job. `program` is empty for nothing.
v1::Diagnosis JudgeHook(const std::string& setting, const std::string& program,
                        const std::string& hook, const std::string& how_to_set);

// The site's own `program` no longer runs, for that reason.
v1::Diagnosis DisplacedBy(const std::string& reason, const std::string& program,
                          const std::string& fix);

}  // namespace jobtop

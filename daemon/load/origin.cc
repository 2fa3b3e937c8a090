#include "daemon/load/origin.h"

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "collectors/procfs/proc_files.h"

namespace jobtop {
namespace {

// Returns the system service that holds a process, or "". A user's own manager is none.
absl::string_view ServiceIn(absl::string_view cgroups) {
  for (const absl::string_view name : absl::StrSplit(cgroups, absl::ByAnyChar("/\n"))) {
    if (absl::EndsWith(name, ".service")) return absl::StartsWith(name, "user@") ? "" : name;
  }
  return "";
}

}  // namespace

void FindOrigin(const OriginEvidence& evidence, const std::vector<const JobLayout*>& layouts,
                v1::OutsideProcess& process) {
  constexpr uid_t kFirstPersonalUid = 1000;
  constexpr uid_t kNobodyUid = 65534;
  if (evidence.is_kernel_thread) return process.set_origin(v1::ORIGIN_KERNEL);
  // A job inherits the variables of the login that submitted it, so those of ssh count only later.
  for (const JobLayout* layout : layouts) {
    const std::optional<std::string> job_id = layout->JobIdIn(evidence.environment);
    if (!job_id || evidence.is_below_sshd || evidence.uid == 0) continue;
    process.set_source(*job_id);
    return process.set_origin(v1::ORIGIN_LEFTOVER);
  }
  const absl::string_view service = ServiceIn(evidence.cgroups);
  const bool is_personal = evidence.uid >= kFirstPersonalUid && evidence.uid != kNobodyUid;
  const bool has_login = FindVariable(evidence.environment, "SSH_CONNECTION").has_value();
  if (evidence.is_below_sshd || (has_login && (is_personal || service.empty())))
    return process.set_origin(v1::ORIGIN_SSH);
  if (is_personal && service.empty()) return;
  process.set_origin(v1::ORIGIN_SERVICE);
  process.set_source(std::string(service));
}

}  // namespace jobtop

#include "daemon/health/gpu_checks.h"

#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "schedulers/diagnosis.h"

namespace jobtop {
namespace {

constexpr const char* kGpuCheck = "gpu";

std::string FixForGpuFailure(const absl::Status& cause) {
  if (absl::IsNotFound(cause)) return "Install the driver's libraries where ldconfig finds them.";
  if (absl::IsFailedPrecondition(cause)) return "Update the GPUs' driver.";
  if (absl::IsPermissionDenied(cause))
    return "Restart jobtopd, because systemd allows it only the devices of drivers that were "
           "loaded when it started.";
  return "Check the GPUs with nvidia-smi or amd-smi, and look for errors in the kernel's log. A "
         "GPU "
         "that hangs or is lost needs a reset or a reboot.";
}

// The same failure on several cards is one finding.
void AddFailedGpuCalls(const std::vector<GpuCalls::Failure>& failures,
                       std::vector<v1::Diagnosis>& found) {
  std::map<std::pair<std::string, absl::StatusCode>, std::vector<GpuCalls::Failure>> groups;
  for (const GpuCalls::Failure& failure : failures) {
    if (!absl::IsUnimplemented(failure.cause))
      groups[{failure.call.name, failure.cause.code()}].push_back(failure);
  }
  for (const auto& [key, group] : groups) {
    const GpuCalls::Failure& first = group.front();
    std::set<int> cards;
    for (const GpuCalls::Failure& failure : group) cards.insert(failure.gpu);
    const std::string where =
        first.gpu == GpuCalls::kNoGpu ? "" : absl::StrCat(" on GPU ", absl::StrJoin(cards, ", "));
    std::string loss = absl::StrCat(first.call.figure, ".");
    loss[0] = absl::ascii_toupper(loss[0]);
    found.push_back(WarningOf(
        kGpuCheck, {absl::StrCat(first.call.name, " fails", where, ", so ", first.call.figure,
                                 " cannot be read: ", first.cause.message()),
                    loss, FixForGpuFailure(first.cause)}));
  }
}

std::string DescribeGpus(const std::vector<GpuIdentity>& gpus,
                         const std::vector<GpuCalls::Failure>& failures) {
  std::set<absl::string_view> unsupported;
  for (const GpuCalls::Failure& failure : failures) {
    if (absl::IsUnimplemented(failure.cause)) unsupported.insert(failure.call.figure);
  }
  return absl::StrCat("jobtopd reads ", FormatCount(gpus.size(), "GPU"),
                      unsupported.empty() ? "" : "; the hardware does not give ",
                      absl::StrJoin(unsupported, ", "));
}

}  // namespace

void CheckGpus(bool is_enabled, bool has_driver, const GpuStatus& status,
               std::vector<v1::Diagnosis>& found) {
  if (!is_enabled) return found.push_back(AllWell(kGpuCheck, "GPUs are turned off by gpu.enabled"));
  const GpuStatus::Opening opening = status.opening();
  const std::vector<GpuCalls::Failure> failures = status.calls()->Failures();
  if (!opening) {
    if (has_driver && failures.empty())
      found.push_back(AllWell(
          kGpuCheck, "jobtopd will open the GPUs' driver for the first job that has a GPU"));
  } else if (opening->ok()) {
    found.push_back(AllWell(kGpuCheck, DescribeGpus(**opening, failures)));
  } else {
    // A node without GPUs tries the driver only if it cannot tell whether a job has any.
    if (!has_driver && !status.has_unread_job()) return;
    return found.push_back(WarningOf(
        kGpuCheck,
        {absl::StrCat("jobtopd cannot open the GPUs' driver: ", opening->status().message()),
         "All figures of GPUs, and the grades of the jobs that have them.",
         FixForGpuFailure(opening->status())}));
  }
  AddFailedGpuCalls(failures, found);
}

}  // namespace jobtop

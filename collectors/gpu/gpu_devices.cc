#include "collectors/gpu/gpu_devices.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/units.h"

namespace jobtop {

bool HasGpuDriver(const KernelRoots& roots) {
  return access((roots.sys + "/module/nvidia").c_str(), F_OK) == 0 ||
         access((roots.sys + "/class/kfd/kfd").c_str(), F_OK) == 0;
}

std::set<uint32_t> GpuDevicesOpenedBy(const KernelRoots& roots, pid_t pid) {
  // A program opens its GPUs early, and so with low descriptors, which the kernel lists first.
  constexpr int kMostDescriptors = 256;
  std::set<uint32_t> numbers;
  std::error_code error;
  std::filesystem::directory_iterator each(absl::StrCat(roots.proc, "/", pid, "/fd"), error);
  for (int count = 0; !error && each != end(each) && count < kMostDescriptors;
       each.increment(error), ++count) {
    std::error_code was_closed;
    const std::string target = std::filesystem::read_symlink(each->path(), was_closed);
    absl::string_view number = target;
    if (!absl::ConsumePrefix(&number, "/dev/nvidia") &&
        !absl::ConsumePrefix(&number, "/dev/dri/renderD"))
      continue;
    if (const std::optional<uint32_t> parsed = ParseUnsigned32(number)) numbers.insert(*parsed);
  }
  return numbers;
}

bool HasOwnPidNamespace(const KernelRoots& roots) {
  // The first namespace has a fixed number: PROC_PID_INIT_INO, in include/linux/proc_ns.h.
  std::error_code error;
  const std::string name = std::filesystem::read_symlink(roots.proc + "/self/ns/pid", error);
  return !error && name != "pid:[4026531836]";
}

}  // namespace jobtop

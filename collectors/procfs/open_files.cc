#include "collectors/procfs/open_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include <memory>

#include "absl/strings/str_cat.h"

namespace jobtop {
namespace {

constexpr int kMaxDescriptors = 256;

bool IsKeptInMemory(const std::string& path, dev_t device, MemoryDevices& devices) {
  if (major(device) != 0) return false;
  if (const auto known = devices.find(device); known != devices.end()) return known->second;
  struct statfs system {};
  if (statfs(path.c_str(), &system) != 0) return true;
  return devices[device] = system.f_type == TMPFS_MAGIC || system.f_type == HUGETLBFS_MAGIC ||
                           system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC;
}

}  // namespace

std::map<FileId, uint64_t> ReadOpenFiles(const ProcFs& proc, pid_t pid, MemoryDevices& devices) {
  std::map<FileId, uint64_t> sizes;
  const std::string path = absl::StrCat(proc.root().path(), "/", pid, "/fd/");
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (folder == nullptr) return sizes;
  for (int i = 0; i < kMaxDescriptors; ++i) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
    const dirent* entry = readdir(folder.get());
    if (entry == nullptr) break;
    // The link's own mode says how the file was opened (fs/proc/fd.c).
    struct stat link {};
    struct statx file {};
    if (fstatat(dirfd(folder.get()), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISLNK(link.st_mode) || (link.st_mode & S_IRUSR) == 0 ||
        statx(dirfd(folder.get()), entry->d_name, AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_INO | STATX_SIZE, &file) != 0 ||
        !S_ISREG(file.stx_mode) || file.stx_size == 0)
      continue;
    const dev_t device = makedev(file.stx_dev_major, file.stx_dev_minor);
    if (!IsKeptInMemory(path + entry->d_name, device, devices))
      sizes[{.device = device, .inode = file.stx_ino}] = file.stx_size;
  }
  return sizes;
}

}  // namespace jobtop

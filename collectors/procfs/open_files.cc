#include "collectors/procfs/open_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr int kMaxDescriptors = 256;

// statfs would ask the file server, so the file system's type comes from the table of mounts.
bool IsKeptInMemory(const ProcFs& proc, pid_t pid, dev_t device, MemoryDevices& devices) {
  if (major(device) != 0) return false;
  if (const auto known = devices.find(device); known != devices.end()) return known->second;
  const std::string mounts = proc.root().Read(absl::StrCat(pid, "/mountinfo"), kMiB).value_or("");
  if (mounts.empty()) return true;
  const std::string number = absl::StrCat("0:", minor(device));
  for (const absl::string_view line : absl::StrSplit(mounts, '\n')) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 3));
    if (fields.size() == 4 && fields[2] == number) {
      return devices[device] =
                 absl::StrContains(line, " - tmpfs ") || absl::StrContains(line, " - hugetlbfs ");
    }
  }
  // A subvolume of Btrfs, for one, is not listed.
  return devices[device] = false;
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
    if (!IsKeptInMemory(proc, pid, device, devices)) sizes[{device, file.stx_ino}] = file.stx_size;
  }
  return sizes;
}

}  // namespace jobtop

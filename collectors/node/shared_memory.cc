#include "collectors/node/shared_memory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

namespace jobtop {

uint64_t OthersNewFileBytes(const std::string& folder, const std::set<uid_t>& owners,
                            double since_time) {
  namespace fs = std::filesystem;
  constexpr int kMaxFiles = 500;
  constexpr uint64_t kBlockBytes = 512;
  struct statx top {};
  if (statx(AT_FDCWD, folder.c_str(), 0, STATX_TYPE, &top) != 0) return 0;
  uint64_t bytes = 0;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (int i = 0; !error && entry != fs::end(entry) && i < kMaxFiles; ++i, entry.increment(error)) {
    struct statx file {};
    if (statx(AT_FDCWD, entry->path().c_str(), AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC,
              STATX_BASIC_STATS | STATX_BTIME, &file) != 0 ||
        file.stx_dev_major != top.stx_dev_major || file.stx_dev_minor != top.stx_dev_minor) {
      entry.disable_recursion_pending();
      continue;
    }
    // tmpfs reports a file's birth from Linux 5.18 on. On older kernels, the file's last change
    // must do.
    const statx_timestamp& birth =
        (file.stx_mask & STATX_BTIME) != 0 ? file.stx_btime : file.stx_ctime;
    if (!owners.contains(file.stx_uid) && static_cast<double>(birth.tv_sec) + 1 >= since_time)
      bytes += kBlockBytes * file.stx_blocks;
  }
  return bytes;
}

}  // namespace jobtop

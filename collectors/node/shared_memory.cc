#include "collectors/node/shared_memory.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#include <array>
#include <memory>

namespace jobtop {
namespace {

// tmpfs has told a file's birth since Linux 5.18. Before, its last change must do.
double BirthTime(const FTSENT& entry) {
  struct statx file {};
  const bool is_told = statx(AT_FDCWD, entry.fts_accpath, AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC,
                             STATX_BTIME, &file) == 0 &&
                       (file.stx_mask & STATX_BTIME) != 0;
  return static_cast<double>(is_told ? file.stx_btime.tv_sec : entry.fts_statp->st_ctime);
}

}  // namespace

uint64_t OthersNewFileBytes(const std::string& folder, const std::set<uid_t>& owners,
                            double since_time) {
  constexpr int kMaxFiles = 2000;
  constexpr uint64_t kBlockBytes = 512;
  std::string top = folder;
  const std::array<char*, 2> tops = {top.data(), nullptr};
  const std::unique_ptr<FTS, int (*)(FTS*)> walk(
      fts_open(tops.data(), FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, nullptr), fts_close);
  uint64_t bytes = 0;
  for (int i = 0; walk != nullptr && i < kMaxFiles; ++i) {
    const FTSENT* entry = fts_read(walk.get());
    if (entry == nullptr) break;
    if (entry->fts_info == FTS_F && !owners.contains(entry->fts_statp->st_uid) &&
        BirthTime(*entry) + 1 >= since_time)
      bytes += kBlockBytes * static_cast<uint64_t>(entry->fts_statp->st_blocks);
  }
  return bytes;
}

}  // namespace jobtop

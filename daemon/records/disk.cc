#include "daemon/records/disk.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "common/posix.h"

namespace jobtop {
namespace {

// An overlay's mount options name its upper layer, but by a path that is usually out of reach once
// the node has booted. It does pass on the question of where a file's blocks lie (ovl_fiemap, in
// fs/overlayfs/inode.c), which tmpfs cannot answer.
bool OverlayWritesToDisk(const std::string& folder) {
  std::string path = folder + "/probe-XXXXXX";
  const UniqueFd file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.valid()) return false;
  fiemap extents{.fm_length = 1};
  const bool has_blocks = ioctl(file.get(), FS_IOC_FIEMAP, &extents) == 0;
  unlink(path.c_str());
  return has_blocks;
}

}  // namespace

FileSystem FileSystemOf(const std::string& folder) {
  using Kind = FileSystem::Kind;
  const std::map<uint32_t, const char*> shared = {
      {NFS_SUPER_MAGIC, "NFS"}, {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"},
      {0x19830326, "BeeGFS"},   {0x00c36400, "CephFS"}, {0xff534d42, "CIFS"},
      {0xfe534d42, "CIFS"},     {0xaad7aaea, "PanFS"},  {AFS_SUPER_MAGIC, "AFS"}};
  std::error_code ignored;
  std::filesystem::path path = std::filesystem::absolute(folder, ignored);
  struct statfs system {};
  while (statfs(path.c_str(), &system) != 0 && path.has_relative_path()) path = path.parent_path();
  const auto described = [&system](Kind kind, const char* name) {
    const auto block_bytes = static_cast<uint64_t>(system.f_bsize);
    return FileSystem{kind, name, system.f_blocks * block_bytes, system.f_bavail * block_bytes};
  };
  const auto type = static_cast<uint32_t>(system.f_type);
  if (const auto found = shared.find(type); found != shared.end())
    return described(Kind::kShared, found->second);
  if (type == TMPFS_MAGIC || type == RAMFS_MAGIC) return described(Kind::kMemory, "tmpfs");
  if (type == OVERLAYFS_SUPER_MAGIC && !OverlayWritesToDisk(path))
    return described(Kind::kMemory, "an overlay on tmpfs");
  return described(Kind::kLocalDisk, "a local disk");
}

uint64_t DefaultStoreBytes(const FileSystem& file_system, uint64_t used_bytes) {
  // This holds about a month of ten-minute jobs on each of 128 cores.
  constexpr uint64_t kLargeStoreBytes = 1'000'000'000;
  if (file_system.kind != FileSystem::Kind::kLocalDisk) return kSmallStoreBytes;
  // The store leaves most of the disk to others. But it does not shrink because they have filled
  // it.
  const uint64_t share =
      std::min(file_system.total_bytes / 20, used_bytes + file_system.free_bytes / 2);
  return std::clamp(share, kSmallStoreBytes, kLargeStoreBytes);
}

}  // namespace jobtop

// What kind of file system a state folder is on, and how large a store it can bear.
#pragma once

#include <cstdint>
#include <string>

namespace jobtop {

// The default size of a store in memory, and the least default anywhere.
inline constexpr uint64_t kSmallStoreBytes = 64'000'000;

struct FileSystem {
  enum class Kind {
    kLocalDisk,
    kMemory,  // Its files take the node's memory, and are gone after a reboot.
    kShared,  // Other hosts can use it too, and locks do not reliably keep them out.
  };
  Kind kind = Kind::kLocalDisk;
  std::string name;  // It fits in "the folder is on ...".
  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;
};

// Describes the file system of `folder` or, if that does not exist, of its nearest parent. On an
// overlay, this makes and removes a file there. It can block on a file server.
FileSystem FileSystemOf(const std::string& folder);

// The size to which a store may grow if the site has set none. `used_bytes` is its size now.
uint64_t DefaultStoreBytes(const FileSystem& file_system, uint64_t used_bytes);

}  // namespace jobtop

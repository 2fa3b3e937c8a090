// Reads the kernel's files beneath an open directory.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/posix.h"

namespace jobtop {

// Whether a read failed because its process, cgroup or file does not exist, or has ceased to.
inline bool IsGone(const absl::Status& status) { return absl::IsNotFound(status); }

// An open directory. Names are relative to it, and may have several components. Thread-safe.
class Directory {
 public:
  struct Entry {
    std::string name;
    ino_t inode = 0;
  };

  struct Attributes {
    ino_t inode = 0;
    uid_t owner = 0;
    bool others_can_write = false;
  };

  static absl::StatusOr<Directory> Open(const std::string& path);
  absl::StatusOr<Directory> OpenChild(const std::string& name) const;

  // Reads a file, or only its first `max_bytes`.
  absl::StatusOr<std::string> Read(const std::string& name, size_t max_bytes) const;

  // Lists the directories in `name`, without symbolic links. "" means this directory.
  absl::StatusOr<std::vector<Entry>> Subdirectories(const std::string& name) const;

  // Returns nothing if `name` does not exist. A symbolic link is not followed.
  std::optional<Attributes> Stat(const std::string& name) const;

  const std::string& path() const { return path_; }
  int fd() const { return fd_.get(); }

  // True on procfs, sysfs and cgroup file systems, and false on a copy of one.
  bool is_live() const { return is_live_; }

 private:
  static absl::StatusOr<Directory> OpenAt(int parent, const std::string& name, std::string path);

  UniqueFd fd_;
  std::string path_;
  bool is_live_ = false;
};

// A small kernel file that is read again and again. From the second read on, the descriptor stays
// open, which saves most of the cost, unless half of the process's descriptors are in use.
//
// Do not use it for lists such as cgroup.procs, which cgroup v1 can serve from a cache while they
// are open (kernel/cgroup/cgroup-v1.c).
class KernelFile {
 public:
  // Every call must name the same file.
  absl::StatusOr<std::string> Read(const Directory& directory, const std::string& name);

  // Whether the descriptor is open. A held one never reaches a later process or cgroup of the same
  // name (Documentation/filesystems/proc.rst, fs/kernfs/file.c).
  bool held() const { return fd_.valid(); }

 private:
  UniqueFd fd_;
  bool was_read_ = false;
};

}  // namespace jobtop

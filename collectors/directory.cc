#include "collectors/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "absl/strings/str_cat.h"

namespace jobtop {
namespace {

constexpr size_t kMaxKernelFileBytes = size_t{1} << 20U;

// Turns errno into a status that tells a file that is gone from one that is broken. A removed
// cgroup gives ENODEV (fs/kernfs/file.c), and an ended process ENOENT or ESRCH.
absl::Status ReadError(const std::string& directory, const std::string& name) {
  const int error = errno;
  const std::string message =
      absl::StrCat(directory, name.empty() ? "" : "/", name, ": ", ErrnoText(error));
  const bool gone = error == ENOENT || error == ESRCH || error == ENODEV;
  return gone ? absl::NotFoundError(message) : absl::InternalError(message);
}

const char* NameOrDot(const std::string& name) { return name.empty() ? "." : name.c_str(); }

UniqueFd OpenFile(const Directory& directory, const std::string& name) {
  return UniqueFd(openat(directory.fd(), name.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
}

// The kernel hands over a file of one record whole, so in such a file a short read is the end. On
// failure the result is empty, and errno is set.
std::optional<std::string> ReadFromStart(int fd, size_t max_bytes, bool is_one_record) {
  std::string text;
  std::array<char, 8192> buffer;  // NOLINT(*-member-init): clearing it would cost more than a read.
  while (text.size() < max_bytes) {
    const size_t wanted = std::min(buffer.size(), max_bytes - text.size());
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(fd, buffer.data(), wanted, static_cast<off_t>(text.size())));
    if (count < 0) return std::nullopt;
    text.append(buffer.data(), count);
    if (count == 0 || (is_one_record && static_cast<size_t>(count) < wanted)) break;
  }
  return text;
}

// The kernel gives out the lowest free number, so a descriptor's number says how many are in use.
bool WithinDescriptorBudget(int fd) {
  static const int64_t kBudget = std::min<int64_t>(sysconf(_SC_OPEN_MAX) / 2, 65536);
  return fd < kBudget;
}

}  // namespace

absl::StatusOr<Directory> Directory::OpenAt(int parent, const std::string& name, std::string path) {
  Directory directory;
  directory.fd_.Reset(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct statfs system {};
  if (!directory.fd_.valid() || fstatfs(directory.fd(), &system) != 0) return ReadError(path, "");
  directory.path_ = std::move(path);
  directory.is_live_ = system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
                       system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC;
  return directory;
}

absl::StatusOr<Directory> Directory::Open(const std::string& path) {
  return OpenAt(AT_FDCWD, path, path);
}

absl::StatusOr<Directory> Directory::OpenChild(const std::string& name) const {
  return OpenAt(fd(), name, absl::StrCat(path_, "/", name));
}

absl::StatusOr<std::string> Directory::Read(const std::string& name, size_t max_bytes) const {
  const UniqueFd file = OpenFile(*this, name);
  if (!file.valid()) return ReadError(path_, name);
  std::optional<std::string> text = ReadFromStart(file.get(), max_bytes, /*is_one_record=*/false);
  if (!text) return ReadError(path_, name);
  return *std::move(text);
}

absl::StatusOr<std::vector<Directory::Entry>> Directory::Subdirectories(
    const std::string& name) const {
  UniqueFd opened(openat(fd(), NameOrDot(name), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(
      opened.valid() ? fdopendir(opened.get()) : nullptr, closedir);
  if (stream == nullptr) return ReadError(path_, name);
  opened.Release();
  std::vector<Entry> entries;
  while (const dirent* entry = readdir(stream.get())) {  // NOLINT(*-mt-unsafe): a stream of ours.
    const absl::string_view entry_name = entry->d_name;
    if (entry->d_type == DT_DIR && entry_name != "." && entry_name != "..") {
      entries.push_back({.name = std::string(entry_name), .inode = entry->d_ino});
    }
  }
  return entries;
}

std::optional<Directory::Attributes> Directory::Stat(const std::string& name) const {
  struct stat status {};
  if (fstatat(fd(), NameOrDot(name), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return Attributes{.inode = status.st_ino,
                    .owner = status.st_uid,
                    .others_can_write = (status.st_mode & S_IWOTH) != 0 ||
                                        ((status.st_mode & S_IWGRP) != 0 && status.st_gid != 0 &&
                                         status.st_gid != getegid())};
}

absl::StatusOr<std::string> KernelFile::Read(const Directory& directory, const std::string& name) {
  UniqueFd opened;
  if (!held()) {
    opened = OpenFile(directory, name);
    if (!opened.valid()) return ReadError(directory.path(), name);
  }
  std::optional<std::string> text =
      ReadFromStart(held() ? fd_.get() : opened.get(), kMaxKernelFileBytes, /*is_one_record=*/true);
  if (!text) {
    absl::Status error = ReadError(directory.path(), name);
    fd_.Reset();
    return error;
  }
  if (opened.valid() && was_read_ && directory.is_live() && WithinDescriptorBudget(opened.get())) {
    fd_ = std::move(opened);
  }
  was_read_ = true;
  return *std::move(text);
}

}  // namespace jobtop

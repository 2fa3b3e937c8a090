#include "collectors/procfs/file_waits.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <initializer_list>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "collectors/kernel_text.h"
#include "common/units.h"

namespace jobtop {
namespace {

bool IsOneOfCalls(int call, std::initializer_list<int> calls) {
  return std::ranges::count(calls, call) > 0;
}

// Returns which of the call's arguments are descriptors.
std::vector<size_t> DescriptorArguments(int call) {
  if (IsOneOfCalls(call, {SYS_read,    SYS_write,     SYS_pread64,    SYS_pwrite64,  SYS_readv,
                          SYS_writev,  SYS_preadv,    SYS_pwritev,    SYS_preadv2,   SYS_pwritev2,
                          SYS_fsync,   SYS_fdatasync, SYS_syncfs,     SYS_flock,     SYS_fcntl,
                          SYS_ioctl,   SYS_ftruncate, SYS_fallocate,  SYS_fstat,     SYS_fstatfs,
                          SYS_lseek,   SYS_readahead, SYS_getdents64, SYS_fadvise64, SYS_recvfrom,
                          SYS_recvmsg, SYS_sendto,    SYS_sendmsg,    SYS_connect,   SYS_accept,
                          SYS_accept4}))
    return {0};
  if (IsOneOfCalls(call, {SYS_sendfile, SYS_tee})) return {0, 1};
  if (IsOneOfCalls(call, {SYS_splice, SYS_copy_file_range})) return {0, 2};
  return {};
}

// Whether the call's first arguments are a folder's descriptor and a path.
bool TakesFolderAndPath(int call) {
  constexpr int kOpenat2 = 437;  // These two have the same number on every processor.
  constexpr int kFaccessat2 = 439;
  return IsOneOfCalls(
      call, {SYS_openat, kOpenat2, SYS_newfstatat, SYS_statx, SYS_faccessat, kFaccessat2,
             SYS_readlinkat, SYS_mkdirat, SYS_unlinkat, SYS_renameat2, SYS_fchmodat, SYS_fchownat});
}

bool TakesPath(int call) {
#ifdef SYS_open  // Newer processors have only the calls that end in "at".
  if (IsOneOfCalls(call, {SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink,
                          SYS_mkdir, SYS_rmdir, SYS_unlink, SYS_rename, SYS_chmod}))
    return true;
#endif
  return IsOneOfCalls(
      call, {SYS_chdir, SYS_statfs, SYS_truncate, SYS_execve, SYS_getxattr, SYS_lgetxattr});
}

std::optional<FileWait> ReadFileWait(const ProcFs& proc, pid_t pid, pid_t thread) {
  std::optional<FileWait> wait = ParseFileWait(
      proc.root().Read(absl::StrCat(pid, "/task/", thread, "/syscall"), kKiB).value_or(""));
  if (wait) wait->thread = thread;
  return wait;
}

}  // namespace

// The text is the call's number, and then its six arguments in hex.
std::optional<FileWait> ParseFileWait(absl::string_view syscall) {
  int call = 0;
  std::array<uint64_t, 3> arguments{};
  if (!absl::SimpleAtoi(ConsumeWord(syscall), &call)) return std::nullopt;
  for (uint64_t& argument : arguments) {
    if (!absl::SimpleHexAtoi(ConsumeWord(syscall), &argument)) return std::nullopt;
  }
  FileWait wait;
  for (const size_t index : DescriptorArguments(call)) {
    if (const auto fd = static_cast<int>(arguments[index]); fd >= 0) wait.fds.push_back(fd);
  }
  if (TakesPath(call)) wait.path_address = arguments[0];
  if (TakesFolderAndPath(call)) {
    if (const auto fd = static_cast<int>(arguments[0]); fd >= 0) wait.folder_fd = fd;
    wait.path_address = arguments[1];
  }
  if (wait.fds.empty() && wait.path_address == 0) return std::nullopt;
  return wait;
}

std::vector<FileWait> ReadFileWaits(const ProcFs& proc, pid_t pid) {
  constexpr size_t kMostThreads = 1024;
  std::vector<pid_t> threads = proc.ListThreads(pid);
  threads.resize(std::min(threads.size(), kMostThreads));
  std::vector<FileWait> waits;
  for (const pid_t thread : threads) {
    if (std::optional<FileWait> wait = ReadFileWait(proc, pid, thread))
      waits.push_back(*std::move(wait));
  }
  return waits;
}

std::string ReadAwaitedPath(const ProcFs& proc, pid_t pid, const FileWait& wait) {
  if (wait.path_address == 0) return "";
  const std::string task = absl::StrCat("task/", wait.thread);
  const UniqueFd memory(
      openat(proc.root().fd(), absl::StrCat(pid, "/", task, "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  // The path is read a page at a time, so that no page is touched that the process has not touched.
  std::string path;
  while (path.find('\0') == std::string::npos) {
    const uint64_t address = wait.path_address + path.size();
    std::string piece(PageBytes() - address % PageBytes(), '\0');
    if (path.size() >= PATH_MAX || pread(memory.get(), piece.data(), piece.size(),
                                         static_cast<off_t>(address)) != std::ssize(piece))
      return "";
    path += piece;
  }
  path.resize(path.find('\0'));
  // Once the call has returned, that memory can hold anything.
  if (ReadFileWait(proc, pid, wait.thread) != wait) return "";
  if (path.starts_with('/')) return path;
  std::string folder = proc.ReadLink(
      pid, wait.folder_fd ? absl::StrCat(task, "/fd/", *wait.folder_fd) : task + "/cwd");
  // The C library's fstat is a call with a descriptor and an empty path.
  if (path.empty()) return folder;
  return absl::StrCat(folder, folder.empty() || folder.ends_with('/') ? "" : "/", path);
}

}  // namespace jobtop

#include "collectors/procfs/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "collectors/kernel_text.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kDescriptorsAtEachEnd = 512;

// Appends to `numbers` until it has `most`, or the folder ends.
void ReadDescriptorNumbers(DIR* folder, size_t most, std::vector<int>& numbers) {
  while (numbers.size() < most) {
    const dirent* entry = readdir(folder);  // NOLINT(concurrency-mt-unsafe): a stream of ours.
    if (entry == nullptr) return;
    if (int fd = 0; absl::SimpleAtoi(entry->d_name, &fd)) numbers.push_back(fd);
  }
}

// Returns the first and the last numbers, and sets `count` to how many there are in all.
std::set<int> ChooseDescriptors(DIR* folder, bool is_live, uint64_t& count) {
  constexpr size_t kMostCounted = 32768;
  std::vector<int> numbers;
  ReadDescriptorNumbers(folder, kDescriptorsAtEachEnd, numbers);
  // Since Linux 6.2, the folder's size is the number of descriptors. A descriptor's position in the
  // folder is its number plus 2 (fs/proc/fd.c), so the middle of a long list can be skipped.
  struct stat status {};
  count = is_live && fstat(dirfd(folder), &status) == 0 ? status.st_size : 0;
  if (count > 2 * kDescriptorsAtEachEnd)
    seekdir(folder, static_cast<off_t>(count - kDescriptorsAtEachEnd + 2));
  ReadDescriptorNumbers(folder, kMostCounted, numbers);
  if (count <= 2 * kDescriptorsAtEachEnd) count = numbers.size();
  if (numbers.size() > 2 * kDescriptorsAtEachEnd)
    numbers.erase(numbers.begin() + kDescriptorsAtEachEnd, numbers.end() - kDescriptorsAtEachEnd);
  return {numbers.begin(), numbers.end()};
}

std::optional<Descriptor> ReadDescriptor(const ProcFs& proc, pid_t pid, int fd) {
  // The link's own mode says how the file was opened (fs/proc/fd.c).
  struct stat link {};
  if (fstatat(proc.root().fd(), absl::StrCat(pid, "/fd/", fd).c_str(), &link,
              AT_SYMLINK_NOFOLLOW) != 0)
    return std::nullopt;
  Descriptor descriptor{.fd = fd,
                        .path = proc.ReadLink(pid, absl::StrCat("fd/", fd)),
                        .readable = (link.st_mode & S_IRUSR) != 0,
                        .writable = (link.st_mode & S_IWUSR) != 0};
  if (descriptor.path.empty()) return std::nullopt;
  // The fdinfo of an epoll descriptor, for one, can be huge, and has no offset of any meaning.
  if (!descriptor.path.starts_with('/')) return descriptor;
  const std::string info = proc.root().Read(absl::StrCat(pid, "/fdinfo/", fd), 128).value_or("");
  descriptor.offset_bytes = NumberAfterKey(info, "pos:");
  descriptor.mount_id = NumberAfterKey(info, "mnt_id:");
  return descriptor;
}

}  // namespace

absl::StatusOr<Descriptors> ReadDescriptors(const ProcFs& proc, pid_t pid,
                                            const std::vector<int>& also) {
  const std::string path = absl::StrCat(proc.root().path(), "/", pid, "/fd");
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (folder == nullptr) return SystemError(path);
  uint64_t count = 0;
  std::set<int> numbers = ChooseDescriptors(folder.get(), proc.root().is_live(), count);
  numbers.insert(also.begin(), also.end());
  Descriptors descriptors{.omitted = Excess(count, numbers.size())};
  for (const int fd : numbers) {
    if (std::optional<Descriptor> descriptor = ReadDescriptor(proc, pid, fd))
      descriptors.listed.push_back(*std::move(descriptor));
  }
  return descriptors;
}

std::optional<uint64_t> ReadSizeOfOpenFile(const ProcFs& proc, pid_t pid, int fd) {
  struct statx file {};
  if (statx(proc.root().fd(), absl::StrCat(pid, "/fd/", fd).c_str(), AT_STATX_DONT_SYNC,
            STATX_TYPE | STATX_SIZE, &file) != 0 ||
      !S_ISREG(file.stx_mode) || (file.stx_mask & STATX_SIZE) == 0)
    return std::nullopt;
  return file.stx_size;
}

}  // namespace jobtop

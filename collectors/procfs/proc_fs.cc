#include "collectors/procfs/proc_fs.h"

#include <unistd.h>

#include <array>
#include <ctime>

#include <climits>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "collectors/kernel_text.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kMaxCommandBytes = 4 * kKiB;
constexpr size_t kMaxTextBytes = kMiB;

std::vector<ProcFs::Listed> ListNumbered(const Directory& root, const std::string& name) {
  std::vector<ProcFs::Listed> listed;
  const absl::StatusOr<std::vector<Directory::Entry>> entries = root.Subdirectories(name);
  if (!entries.ok()) return listed;
  for (const Directory::Entry& entry : *entries) {
    if (const std::optional<uint32_t> pid = ParseUnsigned32(entry.name)) {
      listed.push_back({.pid = static_cast<pid_t>(*pid), .inode = entry.inode});
    }
  }
  return listed;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const ProcFs>> ProcFs::Open(const std::string& path) {
  ASSIGN_OR_RETURN(Directory root, Directory::Open(path));
  return std::make_shared<const ProcFs>(std::move(root));
}

ProcFs::ProcFs(Directory root) : root_(std::move(root)) {
  std::array<char, 16> self{};
  has_own_pids_ = root_.is_live() &&
                  readlinkat(root_.fd(), "self", self.data(), self.size() - 1) > 0 &&
                  self.data() == std::to_string(getpid());
}

std::optional<double> ProcFs::ReadCpuClock(pid_t pid) {
  // This is the kernel's encoding of a process's clock (include/linux/posix-timers_types.h).
  // clock_getcpuclockid() gives the same, at the price of a second system call.
  constexpr unsigned kSchedulerClock = 2;
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(pid) << 3U | kSchedulerClock);
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

std::vector<ProcFs::Listed> ProcFs::ListProcesses() const { return ListNumbered(root_, ""); }

std::vector<pid_t> ProcFs::ListThreads(pid_t pid) const {
  std::vector<pid_t> threads;
  for (const Listed& thread : ListNumbered(root_, absl::StrCat(pid, "/task"))) {
    threads.push_back(thread.pid);
  }
  return threads;
}

std::optional<ProcStat> ProcFs::ReadStatIfThere(pid_t pid) const {
  if (has_own_pids_ && !ReadCpuClock(pid)) return std::nullopt;
  std::optional<ProcStat> stat =
      ParseProcStat(root_.Read(absl::StrCat(pid, "/stat"), kMaxTextBytes).value_or(""));
  return stat && stat->state == 'X' ? std::nullopt : stat;
}

bool ProcFs::HasPendingSignal(pid_t pid) const {
  const std::string text = root_.Read(absl::StrCat(pid, "/status"), kMaxTextBytes).value_or("");
  constexpr absl::string_view kKey = "\nShdPnd:";
  const size_t start = absl::string_view(text).find(kKey);
  if (start == std::string::npos) return false;
  absl::string_view rest = absl::string_view(text).substr(start + kKey.size());
  return ConsumeWord(rest).find_first_not_of('0') != absl::string_view::npos;
}

std::optional<ProcStatus> ProcFs::ReadStatus(pid_t pid) const {
  return ParseProcStatus(root_.Read(absl::StrCat(pid, "/status"), kMaxTextBytes).value_or(""));
}

std::optional<ProcTies> ProcFs::ReadTies(pid_t pid) const {
  return ParseProcTies(root_.Read(absl::StrCat(pid, "/status"), kMaxTextBytes).value_or(""));
}

std::string ProcFs::ReadCgroups(pid_t pid) const {
  return root_.Read(absl::StrCat(pid, "/cgroup"), kMaxTextBytes).value_or("");
}

std::string ProcFs::ReadLink(pid_t pid, absl::string_view name) const {
  std::array<char, PATH_MAX> target{};
  const ssize_t size =
      readlinkat(root_.fd(), absl::StrCat(pid, "/", name).c_str(), target.data(), target.size());
  return std::string(absl::StripSuffix(absl::string_view(target.data(), std::max<ssize_t>(size, 0)),
                                       " (deleted)"));
}

std::string ProcFs::ReadTaskCounters() const {
  const std::string load = root_.Read("loadavg", kKiB).value_or("");
  return load.substr(load.find('/') + 1);
}

std::optional<uint64_t> ProcFs::ReadForkCount() const {
  return NumberAfterKey(root_.Read("stat", kMaxTextBytes).value_or(""), "processes");
}

std::optional<uint64_t> ProcFs::ReadOomKills() const {
  return NumberAfterKey(root_.Read("vmstat", kMaxTextBytes).value_or(""), "oom_kill");
}

uint64_t ProcFs::ReadHugeFaults() const {
  return NumberAfterKey(root_.Read("vmstat", kMaxTextBytes).value_or(""), "thp_fault_alloc")
      .value_or(0);
}

std::optional<uint64_t> ProcFs::ReadAvailableBytes() const {
  return BytesAfterKey(root_.Read("meminfo", kMaxTextBytes).value_or(""), "MemAvailable:");
}

std::optional<uint64_t> ProcFs::ReadTmpfsBytes() const {
  return BytesAfterKey(root_.Read("meminfo", kMaxTextBytes).value_or(""), "Shmem:");
}

std::optional<ProcPss> ProcFs::ReadPss(pid_t pid) const {
  return ParseSmapsRollup(
      root_.Read(absl::StrCat(pid, "/smaps_rollup"), kMaxTextBytes).value_or(""));
}

std::string ProcFs::ReadCommandLine(pid_t pid) const {
  return ParseCommandLine(root_.Read(absl::StrCat(pid, "/cmdline"), kMaxCommandBytes).value_or(""));
}

std::string ProcFs::ReadEnvironment(pid_t pid) const {
  return root_.Read(absl::StrCat(pid, "/environ"), kMaxTextBytes).value_or("");
}

}  // namespace jobtop

#include "probe/snapshot/process_snapshot.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "collectors/directory.h"
#include "collectors/procfs/proc_files.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/units.h"
#include "probe/snapshot/message_buffers.h"
#include "probe/snapshot/thread_sample.h"

namespace jobtop {
namespace {

// How long the threads of one process may take to get a CPU, or to stay asleep while they are read.
constexpr double kCatchSeconds = 1;

// The file has the number of the system call, its arguments if the number is not -1, the stack
// pointer and the program counter. Or else it says "running" (fs/proc/base.c).
Registers ParseSyscallFile(absl::string_view text) {
  std::vector<uint64_t> values;
  for (const absl::string_view word : absl::StrSplit(text, ' ')) {
    if (uint64_t value = 0; absl::StartsWith(word, "0x") && absl::SimpleHexAtoi(word, &value))
      values.push_back(value);
  }
  if (values.size() < 2 || values.back() == 0) return {};
  Registers registers = {{kStackPointer, values[values.size() - 2]},
                         {kProgramCounter, values.back()}};
  for (size_t i = 0; i < std::min(values.size() - 2, kSystemCallArguments.size()); ++i)
    registers[kSystemCallArguments[i]] = values[i];
  return registers;
}

bool CopySleepingThread(const ProcessSnapshot& process, const Directory& task,
                        ThreadSnapshot& thread) {
  const std::string before = task.Read("syscall", kKiB).value_or("");
  Registers registers = ParseSyscallFile(before);
  if (registers.empty()) return false;
  std::string stack = process.Read(registers[kStackPointer], kCopiedStackBytes);
  if (task.Read("syscall", kKiB).value_or("") != before) return false;
  thread.is_in_futex = absl::StartsWith(before, absl::StrCat(SYS_futex, " "));
  thread.registers = std::move(registers);
  thread.stack = std::move(stack);
  return true;
}

// A thread can fall asleep or wake at any time, so both ways are tried in turn. Returns nothing if
// the thread has ended.
std::optional<ThreadSnapshot> CatchThread(const ProcessSnapshot& process, const Directory& task,
                                          pid_t id, double deadline) {
  constexpr double kTurnSeconds = 0.01;
  std::optional<absl::StatusOr<ThreadSampler>> sampler;
  ThreadSnapshot thread{.id = id};
  do {
    const std::optional<ProcStat> stat = ParseProcStat(task.Read("stat", 4 * kKiB).value_or(""));
    if (!stat || stat->state == 'Z' || stat->state == 'X') return std::nullopt;
    thread.is_running = false;
    thread.is_blocked = stat->state == 'D';
    if (CopySleepingThread(process, task, thread)) return thread;
    thread.is_running = true;
    thread.is_blocked = false;
    if (!sampler) sampler = ThreadSampler::Start(process.pid, id);
    if (!sampler->ok()) {
      if (IsGone(sampler->status())) return std::nullopt;
      thread.problem = absl::StrCat("a running thread cannot be sampled on this node (",
                                    sampler->status().message(), ")");
      return thread;
    }
    if ((*sampler)->Await(kTurnSeconds, thread.registers, thread.stack)) return thread;
  } while (Uptime() < deadline);
  thread.problem = "the thread waited too long for a CPU";
  return thread;
}

// The kernel gives the files of a process that must not be dumped to root.
absl::StatusOr<Credentials> CheckOwner(const Directory& directory, uid_t owner) {
  ASSIGN_OR_RETURN(const std::string status, directory.Read("status", kMiB));
  const std::optional<Credentials> credentials = ParseCredentials(status);
  if (!ParseProcStatus(status).value_or(ProcStatus()).rss_bytes)
    return absl::NotFoundError("the process has ended");
  if (!credentials || !credentials->IsWhollyOf(owner) ||
      directory.Stat("mem").value_or(Directory::Attributes()).owner != owner)
    return absl::PermissionDeniedError("the process is closed to the job's owner");
  return *credentials;
}

std::vector<pid_t> ThreadsOf(pid_t pid, const Directory& directory) {
  std::vector<pid_t> ids = {pid};
  for (const Directory::Entry& entry :
       directory.Subdirectories("task").value_or(std::vector<Directory::Entry>())) {
    if (pid_t id = 0; absl::SimpleAtoi(entry.name, &id) && id != pid) ids.push_back(id);
  }
  return ids;
}

}  // namespace

std::string ProcessSnapshot::Read(uint64_t address, size_t length) const {
  std::string bytes(length, '\0');
  const ssize_t count = pread(memory.get(), bytes.data(), length, static_cast<off_t>(address));
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

absl::StatusOr<ProcessSnapshot> TakeSnapshot(pid_t pid, uid_t owner, size_t max_threads) {
  ASSIGN_OR_RETURN(const Directory directory, Directory::Open(absl::StrCat("/proc/", pid)));
  RETURN_IF_ERROR(CheckOwner(directory, owner).status());
  ProcessSnapshot process{.pid = pid,
                          .memory = UniqueFd(openat(directory.fd(), "mem", O_RDONLY | O_CLOEXEC))};
  if (!process.memory.valid()) {
    return errno == ESRCH || errno == ENOENT ? absl::NotFoundError("the process has ended")
                                             : SystemError("the process's memory cannot be read");
  }
  ASSIGN_OR_RETURN(process.maps, directory.Read("maps", kMaxMapsBytes));
  process.code = CodeMap::Parse(process.maps);

  const double deadline = Uptime() + kCatchSeconds;
  for (const pid_t id : ThreadsOf(pid, directory)) {
    if (process.threads.size() == max_threads || Uptime() >= deadline) {
      ++process.omitted_threads;
    } else if (const auto task = directory.OpenChild(absl::StrCat("task/", id)); task.ok()) {
      if (std::optional<ThreadSnapshot> thread = CatchThread(process, *task, id, deadline))
        process.threads.push_back(*std::move(thread));
    }
  }
  process.hash_of_messages = HashMessageBuffers(
      process, UniqueFd(openat(directory.fd(), "pagemap", O_RDONLY | O_CLOEXEC)));
  // The process may have run a set-user-id program meanwhile.
  ASSIGN_OR_RETURN(process.credentials, CheckOwner(directory, owner));
  return process;
}

}  // namespace jobtop

// Parsers for the files in /proc/PID, which the kernel prints in fs/proc/array.c, base.c and
// task_mmu.c. Each parser returns nothing if the text is not such a file.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include <vector>

#include "absl/strings/string_view.h"

namespace jobtop {

struct ProcStat {
  std::string name;  // The name can hold any bytes.
  char state = '?';
  pid_t parent = 0;
  uint32_t threads = 0;
  // The process has run no program since its fork, so it may share its parent's pages.
  bool forked = false;
  double cpu_seconds = 0;     // User and system time of all the process's threads.
  double system_seconds = 0;  // The share of cpu_seconds that was spent in the kernel.
  // The CPU time of the children that the process has waited for, and of theirs.
  double waited_cpu_seconds = 0;
  uint64_t faults = 0;         // Minor page faults of all the process's threads.
  uint64_t waited_faults = 0;  // This rises with every child that is waited for, however brief.
  double start_uptime = 0;     // With the pid, this identifies a process within a boot.
  uint64_t rss_bytes = 0;      // This can lag on large machines, so prefer statm.
  uint64_t virtual_bytes = 0;
};
std::optional<ProcStat> ParseProcStat(absl::string_view text);

// Returns the CPU on which a thread last ran, from stat.
std::optional<uint32_t> ParseLastCpu(absl::string_view text);

struct ProcStatus {
  uid_t real_uid = 0;
  pid_t parent = 0;
  // A zombie has none of the remaining fields.
  std::optional<uint64_t> rss_bytes;
  // The highest rss_bytes since the process last ran a program.
  std::optional<uint64_t> high_water_bytes;
  std::optional<uint64_t> private_bytes;  // Anonymous memory and huge pages.
  std::optional<uint64_t> shared_bytes;   // Mapped shared memory and tmpfs files.
  std::optional<uint64_t> mapped_file_bytes;
  std::optional<uint64_t> swap_bytes;

  uint64_t virtual_high_water_bytes = 0;
  uint64_t page_table_bytes = 0;
  uint64_t locked_bytes = 0;     // The size of the locked mappings, of any kind.
  uint64_t huge_page_bytes = 0;  // The share of private_bytes that is from hugetlbfs.

  // The process's memory without mapped files. Shared pages count in full.
  uint64_t used_bytes() const { return private_bytes.value_or(0) + shared_bytes.value_or(0); }
};
std::optional<ProcStatus> ParseProcStatus(absl::string_view text);

// What ties a process to others, from status.
struct ProcTies {
  uid_t real_uid = 0;
  pid_t parent = 0;
  pid_t session = 0;  // 0 before Linux 4.1.
  std::vector<gid_t> groups;
};
std::optional<ProcTies> ParseProcTies(absl::string_view text);

// A process's proportional set size (PSS), in which each page is divided among all who map it.
struct ProcPss {
  uint64_t used_bytes = 0;       // Anonymous, shared and huge pages.
  uint64_t doubt_bytes = 0;      // Old kernels do not tell these from mapped files.
  uint64_t lazy_free_bytes = 0;  // Given back with MADV_FREE, and not written to since.
};
std::optional<ProcPss> ParseSmapsRollup(absl::string_view text);

// The counters in /proc/PID/io. Each includes the children that the process has waited for
// (kernel/exit.c). The first two count read and write calls on any descriptor, and the last two
// what went to or from storage.
struct ProcIo {
  uint64_t read_bytes = 0;
  uint64_t write_bytes = 0;
  uint64_t storage_read_bytes = 0;
  uint64_t storage_write_bytes = 0;

  bool operator==(const ProcIo&) const = default;
};
inline constexpr std::array kIoCounters = {&ProcIo::read_bytes, &ProcIo::write_bytes,
                                           &ProcIo::storage_read_bytes,
                                           &ProcIo::storage_write_bytes};
std::optional<ProcIo> ParseProcIo(absl::string_view text);

// Returns by how much each counter of `a` exceeds that of `b`, or 0.
ProcIo Excess(ProcIo a, const ProcIo& b);

// Returns the resident bytes, from statm.
std::optional<uint64_t> ParseProcStatm(absl::string_view text);

// Returns the time for which one thread was ready to run but waited for a CPU, from schedstat. Also
// returns nothing if the kernel does not count that time.
std::optional<double> ParseRunQueueSeconds(absl::string_view text);

// Returns the list of CPUs that a thread may run on, from status, or "".
std::string ParseAllowedCpus(absl::string_view text);

// Returns the function's name in wchan, without the suffix that a compiler may have added.
std::string ParseWaitChannel(absl::string_view text);

// Returns the arguments in cmdline, joined by spaces.
std::string ParseCommandLine(absl::string_view text);

// Returns the value of one variable in the text of environ.
std::optional<absl::string_view> FindVariable(absl::string_view environment,
                                              absl::string_view name);

// The length of the clock tick in which the kernel reports times.
double SecondsPerTick();

uint64_t PageBytes();

}  // namespace jobtop

#include "collectors/procfs/proc_files.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "collectors/kernel_text.h"
#include "common/units.h"

namespace jobtop {
namespace {

// Fields of stat, numbered as in proc(5).
constexpr size_t kState = 3;
constexpr size_t kParent = 4;
constexpr size_t kFlags = 9;
constexpr size_t kMinorFaults = 10;
constexpr size_t kWaitedMinorFaults = 11;
constexpr size_t kUserTicks = 14;
constexpr size_t kSystemTicks = 15;
constexpr size_t kWaitedUserTicks = 16;
constexpr size_t kWaitedSystemTicks = 17;
constexpr size_t kThreads = 20;
constexpr size_t kStartTicks = 22;
constexpr size_t kVirtualBytes = 23;
constexpr size_t kRssPages = 24;
constexpr size_t kLastCpu = 39;

// PF_FORKNOEXEC in the kernel's include/linux/sched.h.
constexpr uint64_t kForkedWithoutExec = 0x40;

}  // namespace

uint64_t PageBytes() {
  static const auto kPageBytes = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  return kPageBytes;
}

double SecondsPerTick() {
  static const double kSeconds = 1.0 / static_cast<double>(sysconf(_SC_CLK_TCK));
  return kSeconds;
}

std::optional<ProcStat> ParseProcStat(absl::string_view text) {
  // The kernel does not escape the name (fs/proc/array.c), so only the last parenthesis is sure to
  // be the kernel's.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == absl::string_view::npos || open > close) return std::nullopt;
  absl::string_view rest = text.substr(close + 1);
  std::array<absl::string_view, kRssPages + 1> fields;
  for (size_t i = kState; i < fields.size(); ++i) fields[i] = ConsumeWord(rest);
  if (fields[kState].size() != 1 || !absl::ascii_isalpha(fields[kState][0]) ||
      fields[kRssPages].empty() || !ParseUnsigned(fields[kUserTicks]) ||
      !ParseUnsigned(fields[kSystemTicks]) || !ParseUnsigned(fields[kStartTicks])) {
    return std::nullopt;
  }
  // The other fields are printed signed, and are negative in a dying process.
  const auto number = [&fields](size_t i) { return ParseUnsigned(fields[i]).value_or(0); };
  const auto seconds = [&](size_t i) { return static_cast<double>(number(i)) * SecondsPerTick(); };
  return ProcStat{
      .name = std::string(text.substr(open + 1, close - open - 1)),
      .state = fields[kState][0],
      .parent = static_cast<pid_t>(number(kParent)),
      .threads = static_cast<uint32_t>(number(kThreads)),
      .forked = (number(kFlags) & kForkedWithoutExec) != 0,
      .cpu_seconds = seconds(kUserTicks) + seconds(kSystemTicks),
      .system_seconds = seconds(kSystemTicks),
      .waited_cpu_seconds = seconds(kWaitedUserTicks) + seconds(kWaitedSystemTicks),
      .faults = number(kMinorFaults),
      .waited_faults = number(kWaitedMinorFaults),
      .start_uptime = seconds(kStartTicks),
      .rss_bytes = number(kRssPages) * PageBytes(),
      .virtual_bytes = number(kVirtualBytes),
  };
}

std::optional<uint32_t> ParseLastCpu(absl::string_view text) {
  text.remove_prefix(text.rfind(')') + 1);
  for (size_t i = kState; i < kLastCpu; ++i) ConsumeWord(text);
  return ParseUnsigned32(ConsumeWord(text));
}

std::optional<ProcStatus> ParseProcStatus(absl::string_view text) {
  const std::optional<uint64_t> uid = NumberAfterKey(text, "Uid:");
  if (!uid) return std::nullopt;
  const auto bytes = [text](absl::string_view key) { return BytesAfterKey(text, key); };
  ProcStatus status{
      .real_uid = static_cast<uid_t>(*uid),
      .parent = static_cast<pid_t>(NumberAfterKey(text, "PPid:").value_or(0)),
      .rss_bytes = bytes("VmRSS:"),
      .high_water_bytes = bytes("VmHWM:"),
      .private_bytes = bytes("RssAnon:"),
      .shared_bytes = bytes("RssShmem:"),
      .mapped_file_bytes = bytes("RssFile:"),
      .swap_bytes = bytes("VmSwap:"),
      .virtual_high_water_bytes = bytes("VmPeak:").value_or(0),
      .page_table_bytes = bytes("VmPTE:").value_or(0),
      .locked_bytes = bytes("VmLck:").value_or(0),
      .huge_page_bytes = bytes("HugetlbPages:").value_or(0),
  };
  // RssAnon is missing before Linux 4.5.
  if (!status.private_bytes) status.private_bytes = status.rss_bytes;
  if (status.private_bytes) *status.private_bytes += status.huge_page_bytes;
  return status;
}

std::optional<ProcTies> ParseProcTies(absl::string_view text) {
  const std::optional<uint64_t> uid = NumberAfterKey(text, "Uid:");
  if (!uid) return std::nullopt;
  ProcTies ties{.real_uid = static_cast<uid_t>(*uid),
                .parent = static_cast<pid_t>(NumberAfterKey(text, "PPid:").value_or(0)),
                .session = static_cast<pid_t>(NumberAfterKey(text, "NSsid:").value_or(0))};
  constexpr absl::string_view kGroups = "\nGroups:";
  if (const size_t at = text.find(kGroups); at != absl::string_view::npos) {
    text.remove_prefix(at + kGroups.size());
    while (const std::optional<uint32_t> group = ParseUnsigned32(ConsumeWord(text)))
      ties.groups.push_back(*group);
  }
  return ties;
}

std::optional<ProcPss> ParseSmapsRollup(absl::string_view text) {
  const std::optional<uint64_t> all = BytesAfterKey(text, "Pss:");
  if (!all) return std::nullopt;
  const auto bytes = [text](absl::string_view key) { return BytesAfterKey(text, key).value_or(0); };
  ProcPss pss{.used_bytes = bytes("Pss_Anon:") + bytes("Pss_Shmem:"),
              .lazy_free_bytes = bytes("LazyFree:")};
  if (!BytesAfterKey(text, "Pss_Anon:")) {  // The key is missing before Linux 5.3.
    pss.doubt_bytes = std::min(*all, Excess(bytes("Rss:"), bytes("Anonymous:")));
    pss.used_bytes = *all - pss.doubt_bytes;
  }
  pss.used_bytes += bytes("Private_Hugetlb:");
  pss.doubt_bytes += bytes("Shared_Hugetlb:");
  return pss;
}

ProcIo Excess(ProcIo a, const ProcIo& b) {
  for (const auto counter : kIoCounters) a.*counter = Excess(a.*counter, b.*counter);
  return a;
}

std::optional<ProcIo> ParseProcIo(absl::string_view text) {
  const std::optional<uint64_t> read = NumberAfterKey(text, "rchar:");
  const std::optional<uint64_t> written = NumberAfterKey(text, "wchar:");
  if (!read || !written) return std::nullopt;
  return ProcIo{.read_bytes = *read,
                .write_bytes = *written,
                .storage_read_bytes = NumberAfterKey(text, "read_bytes:").value_or(0),
                .storage_write_bytes = NumberAfterKey(text, "write_bytes:").value_or(0)};
}

std::optional<uint64_t> ParseProcStatm(absl::string_view text) {
  ConsumeWord(text);
  const std::optional<uint64_t> pages = FirstNumber(text);
  if (!pages) return std::nullopt;
  return *pages * PageBytes();
}

std::optional<double> ParseRunQueueSeconds(absl::string_view text) {
  ConsumeWord(text);
  const std::optional<uint64_t> nanoseconds = ParseUnsigned(ConsumeWord(text));
  // The last number counts the thread's turns on a CPU. A kernel that keeps no such figures prints
  // zeros (fs/proc/base.c).
  if (!nanoseconds || FirstNumber(text).value_or(0) == 0) return std::nullopt;
  return static_cast<double>(*nanoseconds) * 1e-9;
}

std::string ParseAllowedCpus(absl::string_view text) {
  constexpr absl::string_view kKey = "\nCpus_allowed_list:";
  const size_t at = text.find(kKey);
  if (at == absl::string_view::npos) return "";
  text.remove_prefix(at + kKey.size());
  return ParseCpuList(text).empty() ? "" : std::string(ConsumeWord(text));
}

std::string ParseWaitChannel(absl::string_view text) {
  const auto* const end =
      std::ranges::find_if(text, [](char c) { return !absl::ascii_isalnum(c) && c != '_'; });
  return text.empty() || text[0] == '0' ? "" : std::string(text.begin(), end);
}

std::string ParseCommandLine(absl::string_view text) {
  std::string command(text);
  std::replace(command.begin(), command.end(), '\0', ' ');
  absl::StripTrailingAsciiWhitespace(&command);
  return command;
}

std::optional<absl::string_view> FindVariable(absl::string_view environment,
                                              absl::string_view name) {
  for (absl::string_view entry : absl::StrSplit(environment, '\0')) {
    if (absl::ConsumePrefix(&entry, name) && absl::ConsumePrefix(&entry, "=")) return entry;
  }
  return std::nullopt;
}

}  // namespace jobtop

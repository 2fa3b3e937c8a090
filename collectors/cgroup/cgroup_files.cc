#include "collectors/cgroup/cgroup_files.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "collectors/kernel_text.h"
#include "common/units.h"

namespace jobtop {
namespace {

std::optional<double> Scaled(std::optional<uint64_t> count, double seconds_each) {
  if (!count) return std::nullopt;
  return static_cast<double>(*count) * seconds_each;
}

std::optional<CpuTime> WithSplit(std::optional<double> seconds, std::optional<uint64_t> user,
                                 std::optional<uint64_t> system) {
  if (!seconds) return std::nullopt;
  CpuTime time{.seconds = *seconds};
  if (user && system && (*user > 0 || *system > 0)) {
    time.user_share =
        static_cast<double>(*user) / (static_cast<double>(*user) + static_cast<double>(*system));
  }
  return time;
}

// Both versions count tmpfs as cache, though it cannot be dropped.
std::optional<MemoryLevels> Levels(absl::string_view text, const std::string& prefix,
                                   const std::string& anonymous_key, const std::string& file_key) {
  const auto value = [&](const std::string& key) { return NumberAfterKey(text, prefix + key); };
  const std::optional<uint64_t> anonymous = value(anonymous_key);
  if (!anonymous) return std::nullopt;
  const std::optional<uint64_t> file = value(file_key);
  std::optional<uint64_t> tmpfs = value("shmem");
  const std::optional<uint64_t> active = value("active_file");
  const std::optional<uint64_t> inactive = value("inactive_file");
  if (!tmpfs && file && active && inactive) {
    // Old kernels have no key for tmpfs, but keep it off the lists of file pages.
    tmpfs = *file - std::min(*file, *active + *inactive);
  }
  MemoryLevels levels{.used_bytes = *anonymous + tmpfs.value_or(0) + value("hugetlb").value_or(0),
                      .tmpfs_bytes = tmpfs.value_or(0),
                      .swap_bytes = value("swap"),
                      .faults = value("pgfault").value_or(0)};
  if (file) levels.cache_bytes = *file - std::min(*file, levels.tmpfs_bytes);
  // MADV_FREE moves anonymous pages to the lists of file pages (mm/swap.c).
  if (levels.cache_bytes)
    levels.lazy_free_bytes = Excess(active.value_or(0) + inactive.value_or(0), *levels.cache_bytes);
  return levels;
}

}  // namespace

std::optional<CpuTime> ParseCpuStat(absl::string_view text) {
  return WithSplit(Scaled(NumberAfterKey(text, "usage_usec"), 1e-6),
                   NumberAfterKey(text, "user_usec"), NumberAfterKey(text, "system_usec"));
}

std::optional<CpuTime> ParseCpuacct(absl::string_view usage, absl::string_view stat) {
  return WithSplit(Scaled(FirstNumber(usage), 1e-9), NumberAfterKey(stat, "user"),
                   NumberAfterKey(stat, "system"));
}

std::optional<double> ParseThrottledSeconds(absl::string_view text) {
  const std::optional<double> v2 = Scaled(NumberAfterKey(text, "throttled_usec"), 1e-6);
  return v2 ? v2 : Scaled(NumberAfterKey(text, "throttled_time"), 1e-9);
}

std::optional<MemoryLevels> ParseMemoryStatV1(absl::string_view text) {
  return Levels(text, "total_", "rss", "cache");
}

std::optional<MemoryLevels> ParseMemoryStatV2(absl::string_view text) {
  std::optional<MemoryLevels> levels = Levels(text, "", "anon", "file");
  if (!levels) return levels;
  const auto bytes = [text](absl::string_view key) { return NumberAfterKey(text, key); };
  std::optional<uint64_t> kernel = bytes("kernel");
  if (!kernel) {  // The key is missing before Linux 5.18.
    for (const char* key : {"kernel_stack", "pagetables", "percpu", "slab"}) {
      kernel = kernel.value_or(0) + bytes(key).value_or(0);
    }
  }
  levels->kernel_bytes = *kernel + bytes("sock").value_or(0);
  return levels;
}

ReclaimLevels ParseReclaimLevels(absl::string_view text, bool is_v2) {
  const auto value = [&](absl::string_view key) {
    return NumberAfterKey(text, absl::StrCat(is_v2 ? "" : "total_", key));
  };
  const uint64_t tmpfs = value("shmem").value_or(0);
  const uint64_t active = value("active_file").value_or(0);
  const uint64_t unlisted = Excess(value(is_v2 ? "file" : "cache").value_or(0),
                                   tmpfs + active + value("inactive_file").value_or(0));
  // The key gained its suffix in Linux 5.9.
  const std::optional<uint64_t> thrashed = value("workingset_activate_file");
  return {
      .active_cache_bytes = active,
      .mapped_cache_bytes = Excess(value(is_v2 ? "file_mapped" : "mapped_file").value_or(0), tmpfs),
      .locked_cache_bytes = std::min(unlisted, value("unevictable").value_or(0)),
      .huge_page_bytes = value("hugetlb").value_or(0),
      .reclaimable_kernel_bytes = value("slab_reclaimable"),
      .thrashed_pages = thrashed ? *thrashed : value("workingset_activate").value_or(0)};
}

std::optional<uint64_t> ParseMemoryLimit(absl::string_view text) {
  constexpr uint64_t kUnlimited = uint64_t{1} << 62U;  // v1 prints 2^63 less a page.
  const std::optional<uint64_t> limit = FirstNumber(text);
  return limit < kUnlimited ? limit : std::nullopt;
}

std::optional<double> ParsePressureSeconds(absl::string_view text) {
  constexpr absl::string_view kTotal = "total=";
  const absl::string_view line = text.substr(0, text.find('\n'));
  const size_t at = line.find(kTotal);
  if (!absl::StartsWith(line, "some ") || at == absl::string_view::npos) return std::nullopt;
  return Scaled(FirstNumber(line.substr(at + kTotal.size())), 1e-6);
}

std::vector<pid_t> ParsePids(absl::string_view text) {
  std::vector<pid_t> pids;
  for (absl::string_view word = ConsumeWord(text); !word.empty(); word = ConsumeWord(text)) {
    const auto pid = static_cast<pid_t>(ParseUnsigned32(word).value_or(0));
    if (pid > 0) pids.push_back(pid);
  }
  return pids;
}

}  // namespace jobtop

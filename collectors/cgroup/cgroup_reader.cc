#include "collectors/cgroup/cgroup_reader.h"

#include "absl/strings/str_cat.h"
#include "collectors/kernel_text.h"
#include "common/units.h"

namespace jobtop {
namespace {

std::string FileIn(const std::string& subgroup, absl::string_view name) {
  return absl::StrCat(subgroup, subgroup.empty() ? "" : "/", name);
}

}  // namespace

std::string CgroupReader::Text(const std::string& name) {
  return files_[name].Read(directory_, name).value_or("");
}

CgroupReading CgroupReader::Read() {
  CgroupReading reading;
  if (hierarchy_.unified || hierarchy_.memory) {
    reading.memory = ReadMemory();
    reading.memory_limit_bytes = reading.memory ? reading.memory->limit_bytes : ReadMemoryLimit();
  }
  if (hierarchy_.unified) ReadUnified(reading);
  if (hierarchy_.cpuacct) {
    const std::string usage = Text("cpuacct.usage");
    reading.cpu = ParseCpuacct(usage, Text("cpuacct.stat"));
  }
  if (hierarchy_.cpu) reading.throttled_seconds = ParseThrottledSeconds(Text("cpu.stat"));

  if (hierarchy_.hugetlb) ReadHugePages("usage_in_bytes", reading);
  if (hierarchy_.cpuset) reading.cpus = ParseCpuList(Text("cpuset.cpus"));
  return reading;
}

void CgroupReader::ReadUnified(CgroupReading& reading) {
  const std::string cpu_stat = Text("cpu.stat");
  reading.cpu = ParseCpuStat(cpu_stat);
  reading.throttled_seconds = ParseThrottledSeconds(cpu_stat);

  const std::string events = Text("memory.events");
  reading.oom_kills = NumberAfterKey(events, "oom_kill");
  reading.limit_ooms = NumberAfterKey(events, "oom");
  if (!charges_huge_pages_) ReadHugePages("current", reading);

  reading.cpu_wait_seconds = ParsePressureSeconds(Text("cpu.pressure"));
  reading.memory_wait_seconds = ParsePressureSeconds(Text("memory.pressure"));
  reading.io_wait_seconds = ParsePressureSeconds(Text("io.pressure"));
  reading.cpus = ParseCpuList(Text("cpuset.cpus.effective"));
  if (reading.cpus.empty()) reading.cpus = ParseCpuList(Text("cpuset.cpus"));
}

std::optional<uint64_t> CgroupReader::ReadPeakCharge() {
  return FirstNumber(Text(hierarchy_.unified ? "memory.peak" : "memory.max_usage_in_bytes"));
}

Charge CgroupReader::ReadCharge() {
  const char* name = hierarchy_.unified ? "memory.current" : "memory.usage_in_bytes";
  return {.bytes = FirstNumber(Text(name)), .peak_bytes = ReadPeakCharge()};
}

std::optional<uint64_t> CgroupReader::ReadMemoryLimit() {
  return ParseMemoryLimit(Text(hierarchy_.unified ? "memory.max" : "memory.limit_in_bytes"));
}

std::optional<CgroupMemory> CgroupReader::ReadMemory() {
  Charge charge = ReadCharge();
  std::string stat = Text("memory.stat");
  // The levels say what a later rise of the peak started from, so they must not be from after it.
  if (ReadPeakCharge().value_or(0) > charge.peak_bytes.value_or(0) + kMiB) {
    charge = ReadCharge();
    stat = Text("memory.stat");
  }
  std::optional<MemoryLevels> levels =
      hierarchy_.unified ? ParseMemoryStatV2(stat) : ParseMemoryStatV1(stat);
  if (!levels) return std::nullopt;
  if (hierarchy_.unified) {
    levels->swap_bytes = FirstNumber(Text("memory.swap.current"));
    charges_huge_pages_ = NumberAfterKey(stat, "hugetlb").has_value();
  } else {
    levels->kernel_bytes = FirstNumber(Text("memory.kmem.usage_in_bytes")).value_or(0);
  }
  return CgroupMemory{.levels = *levels,
                      .charge = charge,
                      .limit_bytes = ReadMemoryLimit(),
                      .reclaim = ParseReclaimLevels(stat, hierarchy_.unified)};
}

std::optional<MemoryLevels> CgroupReader::ReadLevels(const std::string& subgroup) const {
  const std::string stat = directory_.Read(FileIn(subgroup, "memory.stat"), kMiB).value_or("");
  return hierarchy_.unified ? ParseMemoryStatV2(stat) : ParseMemoryStatV1(stat);
}

void CgroupReader::ReadHugePages(const std::string& suffix, CgroupReading& reading) {
  for (const char* size : {"2MB", "1GB"}) {
    if (const auto bytes = FirstNumber(Text(absl::StrCat("hugetlb.", size, ".", suffix)))) {
      reading.huge_page_bytes = reading.huge_page_bytes.value_or(0) + *bytes;
    }
  }
}

std::optional<std::vector<pid_t>> CgroupReader::ReadPids(const std::string& subgroup) const {
  const auto text = directory_.Read(FileIn(subgroup, "cgroup.procs"), 32 * kMiB);
  if (text.ok()) return ParsePids(*text);
  return IsGone(text.status()) ? std::optional(std::vector<pid_t>()) : std::nullopt;
}

std::optional<uint64_t> CgroupReader::ReadLocalOomKills(const std::string& subgroup) const {
  return NumberAfterKey(directory_.Read(FileIn(subgroup, "memory.oom_control"), kKiB).value_or(""),
                        "oom_kill");
}

}  // namespace jobtop

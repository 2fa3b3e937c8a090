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
  if (hierarchy_.unified) ReadUnified(reading);
  if (hierarchy_.cpuacct) {
    const std::string usage = Text("cpuacct.usage");
    reading.cpu = ParseCpuacct(usage, Text("cpuacct.stat"));
  }
  if (hierarchy_.cpu) reading.throttled_seconds = ParseThrottledSeconds(Text("cpu.stat"));
  if (hierarchy_.memory) ReadMemoryV1(reading);
  if (hierarchy_.hugetlb) ReadHugePages("usage_in_bytes", reading);
  if (hierarchy_.cpuset) reading.cpus = ParseCpuList(Text("cpuset.cpus"));
  return reading;
}

void CgroupReader::ReadUnified(CgroupReading& reading) {
  const std::string cpu_stat = Text("cpu.stat");
  reading.cpu = ParseCpuStat(cpu_stat);
  reading.throttled_seconds = ParseThrottledSeconds(cpu_stat);

  const std::string memory_stat = Text("memory.stat");
  if (const std::optional<MemoryLevels> memory = ParseMemoryStatV2(memory_stat)) {
    reading.memory = memory;
    reading.memory->swap_bytes = FirstNumber(Text("memory.swap.current"));
  }
  reading.charged_peak_bytes = FirstNumber(Text("memory.peak"));
  reading.memory_limit_bytes = ParseMemoryLimit(Text("memory.max"));
  reading.oom_kills = NumberAfterKey(Text("memory.events"), "oom_kill");
  reading.huge_page_bytes = NumberAfterKey(memory_stat, "hugetlb");
  if (!reading.huge_page_bytes) ReadHugePages("current", reading);

  reading.cpu_wait_seconds = ParsePressureSeconds(Text("cpu.pressure"));
  reading.memory_wait_seconds = ParsePressureSeconds(Text("memory.pressure"));
  reading.io_wait_seconds = ParsePressureSeconds(Text("io.pressure"));
  reading.cpus = ParseCpuList(Text("cpuset.cpus.effective"));
  if (reading.cpus.empty()) reading.cpus = ParseCpuList(Text("cpuset.cpus"));
}

void CgroupReader::ReadMemoryV1(CgroupReading& reading) {
  reading.charged_peak_bytes = FirstNumber(Text("memory.max_usage_in_bytes"));
  reading.memory = ParseMemoryStatV1(Text("memory.stat"));
  reading.memory_limit_bytes = ParseMemoryLimit(Text("memory.limit_in_bytes"));
}

void CgroupReader::ReadHugePages(const std::string& suffix, CgroupReading& reading) {
  for (const char* size : {"2MB", "1GB"}) {
    if (const auto bytes = FirstNumber(Text(absl::StrCat("hugetlb.", size, ".", suffix)))) {
      reading.huge_page_bytes = reading.huge_page_bytes.value_or(0) + *bytes;
    }
  }
}

std::vector<pid_t> CgroupReader::ReadPids(const std::string& subgroup) const {
  return ParsePids(directory_.Read(FileIn(subgroup, "cgroup.procs"), 32 * kMiB).value_or(""));
}

std::optional<uint64_t> CgroupReader::ReadLocalOomKills(const std::string& subgroup) const {
  return NumberAfterKey(directory_.Read(FileIn(subgroup, "memory.oom_control"), kKiB).value_or(""),
                        "oom_kill");
}

}  // namespace jobtop

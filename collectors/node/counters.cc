#include "collectors/node/counters.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "collectors/kernel_text.h"
#include "collectors/lustre/job_stats.h"
#include "common/units.h"

namespace jobtop {
namespace {

using Words = std::vector<absl::string_view>;

Words WordsOf(absl::string_view line) {
  return absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

NodeCounter CounterIn(const std::string& path, const char* figure) {
  return {.key = path, .figure = figure, .value = FirstNumber(FirstLineOf(path))};
}

std::optional<uint64_t> NumberAt(const Words& words, size_t index) {
  return index < words.size() ? ParseUnsigned(words[index]) : std::nullopt;
}

}  // namespace

NodeCounter ReadBusyTime(const std::string& proc) {
  const std::string line = FirstLineOf(proc + "/stat");
  const Words words = WordsOf(line);
  uint64_t ticks = 0;
  // The columns are user, nice and system time, and both kinds of interrupt.
  for (const size_t index : {1, 2, 3, 6, 7}) ticks += NumberAt(words, index).value_or(0);
  return {.key = "busy",
          .figure = kNodeBusySeconds,
          .value = ticks,
          .scale = 1.0 / static_cast<double>(sysconf(_SC_CLK_TCK))};
}

// Lines are "NAME COUNT samples [UNIT] MIN MAX SUM", and are left out while they are 0.
NodeCounters ParseLustreMount(const std::string& path, absl::string_view text) {
  std::map<std::string, std::optional<uint64_t>> values = {
      {kLustreReads, 0}, {kLustreWrites, 0}, {kLustreReadBytes, 0}, {kLustreWriteBytes, 0}};
  for (const absl::string_view name : kMetadataOperations)
    values[absl::StrCat(kLustreOperationPrefix, name)] = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const Words words = WordsOf(line);
    if (words.empty()) continue;
    if (words[0] == "read_bytes" || words[0] == "write_bytes") {
      const bool is_read = words[0] == "read_bytes";
      values[is_read ? kLustreReads : kLustreWrites] = NumberAt(words, 1);
      values[is_read ? kLustreReadBytes : kLustreWriteBytes] = NumberAt(words, 6);
    } else if (const auto found = values.find(absl::StrCat(kLustreOperationPrefix, words[0]));
               found != values.end()) {
      found->second = NumberAt(words, 1);
    }
  }
  NodeCounters counters;
  for (const auto& [figure, value] : values)
    counters.push_back({.key = path + figure, .figure = figure, .value = value});
  return counters;
}

// Only packages and DRAM are read. Core zones are within their package, and psys and MMIO zones
// overlap the others.
NodeCounters ReadRapl(const KernelRoots& roots) {
  NodeCounters counters;
  for (const std::string& zone : PathsIn(roots.sys + "/class/powercap")) {
    if (!absl::StartsWith(zone.substr(zone.rfind('/')), "/intel-rapl:")) continue;
    const std::string name = FirstLineOf(zone + "/name");
    if (name != "dram" && !absl::StartsWith(name, "package")) continue;
    NodeCounter& counter =
        counters.emplace_back(CounterIn(zone + "/energy_uj", "cpu_energy_joules"));
    counter.scale = 1e-6;
    counter.wrap = FirstNumber(FirstLineOf(zone + "/max_energy_range_uj")).value_or(0);
    counter.most_per_second = 2000;
    counter.always_rises = name != "dram";
  }
  // Only root may read the counters (drivers/powercap).
  if (std::ranges::none_of(counters,
                           [](const NodeCounter& each) { return each.value.has_value(); }))
    return {};
  counters.push_back(ReadBusyTime(roots.proc));
  return counters;
}

NodeCounters ReadInfiniband(const KernelRoots& roots) {
  NodeCounters counters;
  for (const std::string& device : PathsIn(roots.sys + "/class/infiniband")) {
    for (const std::string& port : PathsIn(device + "/ports")) {
      if (absl::StrContains(FirstLineOf(port + "/state"), "DOWN") ||
          access((port + "/counters").c_str(), F_OK) != 0)
        continue;
      counters.push_back(CounterIn(port + "/counters/port_rcv_data", "infiniband_received_bytes"));
      counters.push_back(CounterIn(port + "/counters/port_xmit_data", "infiniband_sent_bytes"));
    }
  }
  for (NodeCounter& counter : counters) {
    // The counters are in units of four bytes (Documentation/ABI/stable/sysfs-class-infiniband).
    counter.scale = 4;
    if (counter.value == UINT32_MAX) counter.value.reset();
  }
  return counters;
}

// Bonds, bridges and VLANs have no device, and would count the same bytes again.
NodeCounters ReadEthernet(const KernelRoots& roots) {
  NodeCounters counters;
  for (const std::string& port : PathsIn(roots.sys + "/class/net")) {
    if (access((port + "/device").c_str(), F_OK) != 0 || FirstLineOf(port + "/type") != "1")
      continue;
    counters.push_back(CounterIn(port + "/statistics/rx_bytes", "ethernet_received_bytes"));
    counters.push_back(CounterIn(port + "/statistics/tx_bytes", "ethernet_sent_bytes"));
  }
  return counters;
}

// Mounts of one export share their counters.
NodeCounters ParseMountStats(absl::string_view text) {
  std::map<std::string, std::array<std::optional<uint64_t>, 2>> bytes_of_export;
  std::map<std::array<std::optional<uint64_t>, 2>, std::string> first_with_bytes;
  std::string device;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::StartsWith(line, "device ")) {
      device = absl::StrContains(line, " fstype nfs") ? std::string(WordsOf(line).at(1)) : "";
    } else if (!device.empty() && absl::StartsWith(line, "\tbytes:")) {
      const Words words = WordsOf(line);
      const std::array bytes = {NumberAt(words, 5), NumberAt(words, 6)};
      // Mounts of an export's folders share them too, which only their equal figures give away.
      if (first_with_bytes.emplace(bytes, device).second || (bytes[0] == 0U && bytes[1] == 0U))
        bytes_of_export.emplace(device, bytes);
    }
  }
  NodeCounters counters;
  for (const auto& [name, bytes] : bytes_of_export) {
    counters.push_back({.key = name + " read", .figure = "nfs_read_bytes", .value = bytes[0]});
    counters.push_back({.key = name + " write", .figure = "nfs_write_bytes", .value = bytes[1]});
  }
  return counters;
}

NodeCounters ReadNfs(const KernelRoots& roots) {
  return ParseMountStats(TextOf(roots.proc + "/self/mountstats").value_or(""));
}

NodeCounters ReadLustreClient(const KernelRoots& roots) {
  NodeCounters counters;
  for (const std::string& folder :
       {roots.sys + "/kernel/debug/lustre/llite", roots.proc + "/fs/lustre/llite"}) {
    for (const std::string& mount : PathsIn(folder)) {
      if (const auto text = TextOf(mount + "/stats"))
        std::ranges::move(ParseLustreMount(mount, *text), std::back_inserter(counters));
    }
    if (!counters.empty()) break;
  }
  return counters;
}

std::optional<double> RiseOf(const NodeCounter& before, const NodeCounter& now, double seconds) {
  if (!before.value || !now.value) return std::nullopt;
  const bool fell = *now.value < *before.value;
  if (fell && now.wrap < *before.value) return std::nullopt;
  const double rise =
      now.scale * static_cast<double>(*now.value - *before.value + (fell ? now.wrap : 0));
  const double most = now.most_per_second * std::max(seconds, 1.0);
  const bool may_have_lapped = now.wrap > 0 && most / 4 > now.scale * static_cast<double>(now.wrap);
  if (rise > most || may_have_lapped || (rise == 0 && now.always_rises && seconds > 0.1))
    return std::nullopt;
  return rise;
}

}  // namespace jobtop

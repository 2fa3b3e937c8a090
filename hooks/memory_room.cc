#include "hooks/memory_room.h"

#include <cstdint>
#include <cstdlib>
#include <string>

#include "hooks/launch.h"

namespace jobtop {
namespace {

// `jobtop epilogue` takes under 3 MiB that cannot be reclaimed.
constexpr uint64_t kRoomBytes = 8 << 20;

uint64_t NumberIn(const std::string& text, size_t start = 0) {
  return std::strtoull(text.c_str() + start, nullptr, 10);
}

uint64_t StatValue(const std::string& stat, const std::string& key) {
  const size_t at = stat.find("\n" + key + " ");
  return at == std::string::npos ? 0 : NumberIn(stat, at + key.size() + 2);
}

// Page cache counts as room, since the kernel reclaims it before it kills anything.
bool HasRoomIn(const std::string& cgroup, bool is_v2) {
  const uint64_t limit =
      NumberIn(ReadStart(cgroup + (is_v2 ? "/memory.max" : "/memory.limit_in_bytes")));
  const uint64_t charge =
      NumberIn(ReadStart(cgroup + (is_v2 ? "/memory.current" : "/memory.usage_in_bytes")));
  if (limit == 0 || charge + kRoomBytes <= limit) return true;
  const std::string stat = ReadStart(cgroup + "/memory.stat");
  const std::string prefix = is_v2 ? "" : "total_";
  const uint64_t cache =
      StatValue(stat, prefix + "active_file") + StatValue(stat, prefix + "inactive_file");
  return charge + kRoomBytes <= limit + cache;
}

}  // namespace

bool HasRoomForSummary() {
  const std::string lines = "\n" + ReadStart("/proc/self/cgroup");
  const bool is_v2 = lines.find(":memory:") == std::string::npos;
  const std::string key = is_v2 ? "\n0::" : ":memory:";
  if (lines.find(key) == std::string::npos) return true;
  const size_t start = lines.find(key) + key.size();
  const std::string mount = is_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
  for (std::string path = lines.substr(start, lines.find('\n', start) - start);
       path.starts_with('/'); path.resize(path.rfind('/'))) {
    if (!HasRoomIn(mount + path, is_v2)) return false;
  }
  return true;
}

}  // namespace jobtop

#include "probe/snapshot/message_buffers.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/units.h"

namespace jobtop {
namespace {

// A rank maps the buffers of every other rank on its node, but a few show whether messages flow.
constexpr int kMostBuffers = 16;
constexpr uint64_t kMostBufferBytes = 16 * kMiB;
constexpr int kMostPagesOfBuffer = 64;

// Devices are mapped shared too, and reading their registers can have effects.
bool IsMessageBuffer(absl::string_view line) {
  constexpr auto kMarks = std::to_array<absl::string_view>(
      {" /dev/shm/", " /SYSV", " /memfd:", "/vader_segment.", "/sm_segment."});
  const auto has = [line](absl::string_view mark) { return absl::StrContains(line, mark); };
  return absl::StrContains(line.substr(0, 40), " rw-s ") && std::ranges::any_of(kMarks, has);
}

// The file has one word for each page, whose top bit says that the page is present
// (Documentation/admin-guide/mm/pagemap.rst).
void AppendPresentPages(const ProcessSnapshot& process, const UniqueFd& page_map, uint64_t start,
                        uint64_t end, std::string& bytes) {
  const auto page = static_cast<uint64_t>(getpagesize());
  std::vector<uint64_t> entries(std::min(Excess(end, start), kMostBufferBytes) / page);
  if (pread(page_map.get(), entries.data(), entries.size() * sizeof(uint64_t),
            static_cast<off_t>(start / page * sizeof(uint64_t))) < 0)
    return;
  int pages = 0;
  for (size_t i = 0; i < entries.size() && pages < kMostPagesOfBuffer; ++i) {
    if (entries[i] >> 63 == 0) continue;
    bytes += process.Read(start + i * page, page);
    ++pages;
  }
}

}  // namespace

uint64_t HashMessageBuffers(const ProcessSnapshot& process, const UniqueFd& page_map) {
  if (std::ranges::count(process.code.mappings(), v1::CODE_KIND_MPI, &CodeMap::Mapping::kind) == 0)
    return 0;
  std::string bytes;
  int buffers = 0;
  for (const absl::string_view line : absl::StrSplit(process.maps, '\n')) {
    if (!IsMessageBuffer(line)) continue;
    const std::pair<absl::string_view, absl::string_view> range =
        absl::StrSplit(line.substr(0, line.find(' ')), '-');
    uint64_t start = 0;
    uint64_t end = 0;
    if (absl::SimpleHexAtoi(range.first, &start) && absl::SimpleHexAtoi(range.second, &end))
      AppendPresentPages(process, page_map, start, end, bytes);
    if (++buffers == kMostBuffers) break;
  }
  return std::hash<std::string>()(bytes);
}

}  // namespace jobtop

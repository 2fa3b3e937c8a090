#include "collectors/perf/sample_ring.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <string>

namespace jobtop {

void SampleRing::Unmap::operator()(char* memory) const { munmap(memory, bytes); }

absl::StatusOr<SampleRing> SampleRing::Map(UniqueFd event, size_t bytes) {
  // The kernel wants one page of control, and then a power of two of pages.
  const auto page = static_cast<size_t>(getpagesize());
  const size_t mapped = page + std::bit_ceil(std::max(bytes, page));
  void* memory = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (memory == MAP_FAILED) return SystemError("cannot map the buffer for samples");
  return SampleRing(std::move(event), static_cast<char*>(memory), mapped);
}

void SampleRing::Drain(
    const std::function<void(const perf_event_header&, absl::string_view)>& visit) {
  auto& control = *reinterpret_cast<perf_event_mmap_page*>(memory_.get());
  const auto page = static_cast<size_t>(getpagesize());
  const absl::string_view ring(memory_.get() + page, memory_.get_deleter().bytes - page);
  const uint64_t head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
  std::string joined;
  for (uint64_t tail = control.data_tail; tail < head;) {
    // Records are aligned to the size of their header, so only a body can wrap around.
    const size_t start = tail % ring.size();
    perf_event_header header{};
    std::memcpy(&header, ring.data() + start, sizeof header);
    if (header.size < sizeof header) break;
    absl::string_view record = ring.substr(start, header.size);
    if (record.size() < header.size) {
      joined.assign(record.data(), record.size()).append(ring.data(), header.size - record.size());
      record = joined;
    }
    visit(header, record.substr(sizeof header));
    tail += header.size;
  }
  std::atomic_ref(control.data_tail).store(head, std::memory_order_release);
}

}  // namespace jobtop

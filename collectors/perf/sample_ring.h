// The buffer into which the kernel writes the samples of one event of perf_event_open(2).
#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/posix.h"

namespace jobtop {

class SampleRing {
 public:
  // Takes over `event`, and maps a ring of at least `bytes` for it.
  static absl::StatusOr<SampleRing> Map(UniqueFd event, size_t bytes);

  int fd() const { return event_.get(); }

  // Calls `visit` with each record that has arrived, and frees its room. `body` is what follows the
  // record's header, and is valid only during the call.
  void Drain(const std::function<void(const perf_event_header&, absl::string_view body)>& visit);

 private:
  struct Unmap {
    size_t bytes;
    void operator()(char* memory) const;
  };

  SampleRing(UniqueFd event, char* memory, size_t bytes)
      : event_(std::move(event)), memory_(memory, Unmap{bytes}) {}

  UniqueFd event_;
  std::unique_ptr<char, Unmap> memory_;
};

}  // namespace jobtop

#include "model/process_folds.h"

#include <algorithm>
#include <tuple>

namespace jobtop {
namespace {

void AddToSpread(uint32_t count, double total, double least, double most, v1::Spread& spread) {
  if (count == 0) return;
  spread.set_least(spread.count() == 0 ? least : std::min(spread.least(), least));
  spread.set_most(std::max(spread.most(), most));
  spread.set_total(spread.total() + total);
  spread.set_count(spread.count() + count);
}

}  // namespace

void AddToFold(const v1::Process& process, v1::ProcessFold& fold) {
  const auto add = [](bool known, double value, v1::Spread* spread) {
    AddToSpread(known ? 1 : 0, value, value, value, *spread);
  };
  add(process.has_cpu_percent(), process.cpu_percent(), fold.mutable_cpu_percent());
  add(process.has_rss_bytes(), static_cast<double>(process.rss_bytes()), fold.mutable_rss_bytes());
  add(process.has_cpu_seconds(), process.cpu_seconds(), fold.mutable_cpu_seconds());
  add(process.has_read_bytes_per_second(), process.read_bytes_per_second(),
      fold.mutable_read_bytes_per_second());
  add(process.has_write_bytes_per_second(), process.write_bytes_per_second(),
      fold.mutable_write_bytes_per_second());
  add(process.has_threads(), process.threads(), fold.mutable_threads());
  if (process.has_gpu_memory_bytes())
    add(true, static_cast<double>(process.gpu_memory_bytes()), fold.mutable_gpu_memory_bytes());
  fold.set_count(fold.count() + 1);
  if (process.state() == "R") fold.set_running(fold.running() + 1);
  if (process.state() == "D") fold.set_blocked(fold.blocked() + 1);
}

void AddToFold(const v1::ProcessFold& other, v1::ProcessFold& fold) {
  const auto add = [](const v1::Spread& from, v1::Spread* to) {
    AddToSpread(from.count(), from.total(), from.least(), from.most(), *to);
  };
  add(other.cpu_percent(), fold.mutable_cpu_percent());
  add(other.rss_bytes(), fold.mutable_rss_bytes());
  add(other.cpu_seconds(), fold.mutable_cpu_seconds());
  add(other.read_bytes_per_second(), fold.mutable_read_bytes_per_second());
  add(other.write_bytes_per_second(), fold.mutable_write_bytes_per_second());
  add(other.threads(), fold.mutable_threads());
  if (other.has_gpu_memory_bytes()) add(other.gpu_memory_bytes(), fold.mutable_gpu_memory_bytes());
  fold.set_count(fold.count() + other.count());
  fold.set_running(fold.running() + other.running());
  fold.set_blocked(fold.blocked() + other.blocked());
}

bool IsSlower(const v1::Process& a, const v1::Process& b) {
  const auto key = [](const v1::Process& each) {
    return std::tuple(!each.has_cpu_percent(), each.cpu_percent(), each.rank().number(),
                      each.pid());
  };
  return key(a) < key(b);
}

}  // namespace jobtop

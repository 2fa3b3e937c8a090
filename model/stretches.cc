#include "model/stretches.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace jobtop {
namespace {

Stretch::Use& UseNamed(const std::string& command, Stretch& stretch) {
  const auto found = std::ranges::find(stretch.uses, command, &Stretch::Use::command);
  if (found != stretch.uses.end()) return *found;
  return stretch.uses.emplace_back(Stretch::Use{.command = command});
}

// Adds `share` of the CPU time of a stretch that came before or after what `total` holds.
void AddInTurn(const Stretch& stretch, double share, Stretch& total) {
  total.cpu_seconds += share * stretch.cpu_seconds;
  for (const Stretch::Use& use : stretch.uses) {
    Stretch::Use& sum = UseNamed(use.command, total);
    sum.cpu_seconds += share * use.cpu_seconds;
    sum.memory_bytes = std::max(sum.memory_bytes, use.memory_bytes);
  }
}

void AddAlongside(const Stretch& stretch, Stretch& total) {
  total.cpu_seconds += stretch.cpu_seconds;
  for (const Stretch::Use& use : stretch.uses) {
    Stretch::Use& sum = UseNamed(use.command, total);
    sum.cpu_seconds += use.cpu_seconds;
    sum.memory_bytes += use.memory_bytes;
  }
}

double UnnamedShare(const Stretch& stretch) {
  double named = 0;
  for (const Stretch::Use& use : stretch.uses) named += use.cpu_seconds;
  return std::max(0.0, 1 - named / stretch.cpu_seconds);
}

// Returns at least two times in ascending order, or none if the layers are empty.
std::vector<double> CutsOf(const std::vector<std::vector<Stretch>>& layers, double tolerance) {
  std::vector<double> edges;
  for (const std::vector<Stretch>& layer : layers) {
    for (const Stretch& stretch : layer)
      edges.insert(edges.end(), {stretch.start_time, stretch.end_time});
  }
  if (edges.empty()) return {};
  std::ranges::sort(edges);
  std::vector<double> cuts = {edges.front()};
  for (const double edge : edges) {
    if (edge > cuts.back() + tolerance && edge < edges.back() - tolerance) cuts.push_back(edge);
  }
  cuts.push_back(edges.back());
  return cuts;
}

// Returns the indexes of the two cuts between which `stretch` lies.
std::pair<size_t, size_t> CutsAround(const Stretch& stretch, const std::vector<double>& cuts) {
  const auto slice_at = [&cuts](double time) -> size_t {
    return std::upper_bound(cuts.begin() + 1, cuts.end() - 1, time) - cuts.begin() - 1;
  };
  const auto nearest = [&](double time) {
    const size_t slice = slice_at(time);
    return time - cuts[slice] <= cuts[slice + 1] - time ? slice : slice + 1;
  };
  const size_t first = nearest(stretch.start_time);
  const size_t last = nearest(stretch.end_time);
  if (first < last) return {first, last};
  const size_t slice = slice_at(stretch.start_time + stretch.seconds() / 2);
  return {slice, slice + 1};
}

}  // namespace

absl::string_view Stretch::Leader() const {
  if (IsIdle() || uses.empty() || uses[0].cpu_seconds < 0.1 * cpu_seconds) return "";
  return uses[0].command;
}

const Stretch::Use* Stretch::Find(absl::string_view command) const {
  const auto found = std::ranges::find(uses, command, &Use::command);
  return found == uses.end() ? nullptr : &*found;
}

const Stretch::Use* Stretch::LargestInMemory() const {
  const auto largest = std::ranges::max_element(uses, {}, &Use::memory_bytes);
  return largest == uses.end() || largest->memory_bytes == 0 ? nullptr : &*largest;
}

void Stretch::Trim() {
  constexpr size_t kMostUses = 8;
  std::ranges::sort(uses, [](const Use& a, const Use& b) {
    return std::tie(b.cpu_seconds, a.command) < std::tie(a.cpu_seconds, b.command);
  });
  if (uses.size() <= kMostUses) return;
  const auto last = uses.begin() + kMostUses - 1;
  if (const auto largest = std::ranges::max_element(uses, {}, &Use::memory_bytes); largest > last)
    std::iter_swap(last, largest);
  uses.resize(kMostUses);
}

void Stretch::Extend(const Stretch& later) {
  end_time = later.end_time;
  longest_turn_seconds = std::max(longest_turn_seconds, later.longest_turn_seconds);
  AddInTurn(later, 1, *this);
  Trim();
}

double Unlikeness(const Stretch& a, const Stretch& b) {
  if (a.IsIdle() || b.IsIdle()) return a.IsIdle() == b.IsIdle() ? 0 : 1;
  double common = std::min(UnnamedShare(a), UnnamedShare(b));
  for (const Stretch::Use& use : a.uses) {
    if (const Stretch::Use* other = b.Find(use.command))
      common += std::min(use.cpu_seconds / a.cpu_seconds, other->cpu_seconds / b.cpu_seconds);
  }
  return std::max(0.0, 1 - common);
}

std::vector<Stretch> Overlay(const std::vector<std::vector<Stretch>>& layers,
                             double tolerance_seconds) {
  const std::vector<double> cuts = CutsOf(layers, tolerance_seconds);
  std::vector<Stretch> slices;
  for (size_t i = 1; i < cuts.size(); ++i)
    slices.push_back({.start_time = cuts[i - 1], .end_time = cuts[i]});
  for (const std::vector<Stretch>& layer : layers) {
    // Several stretches of one layer can fall into one slice, and their memory must not add up.
    std::vector<Stretch> of_layer(slices.size());
    for (const Stretch& stretch : layer) {
      const auto [first, last] = CutsAround(stretch, cuts);
      for (size_t i = first; i < last; ++i) {
        const double share =
            last - first == 1 ? 1 : slices[i].seconds() / (cuts[last] - cuts[first]);
        AddInTurn(stretch, share, of_layer[i]);
      }
    }
    for (size_t i = 0; i < slices.size(); ++i) AddAlongside(of_layer[i], slices[i]);
  }
  for (Stretch& slice : slices) slice.Trim();
  return slices;
}

}  // namespace jobtop

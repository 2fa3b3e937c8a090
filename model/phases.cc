#include "model/phases.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace jobtop {
namespace {

using Stretches = std::vector<Stretch>;

// A loop is recognised by its third round, so this is room for one of ten commands.
constexpr size_t kMaxStretches = 32;

bool IsLoop(const Stretch& stretch) { return stretch.longest_turn_seconds > 0; }

bool AreOnePhase(const Stretch& a, const Stretch& b) {
  if (!IsLoop(a) && !IsLoop(b) && a.Leader() == b.Leader() && a.IsIdle() == b.IsIdle()) return true;
  return Unlikeness(a, b) < 0.25;
}

bool IsAnotherTurn(const Stretch& loop, const Stretch& next) {
  return IsLoop(loop) && !IsLoop(next) && next.seconds() <= 4 * loop.longest_turn_seconds &&
         (next.Leader().empty() || loop.Find(next.Leader()) != nullptr);
}

// Merges each stretch into the one before it, if `belongs` says so.
void JoinNeighbours(bool (*belongs)(const Stretch&, const Stretch&), Stretches& stretches) {
  Stretches joined;
  joined.reserve(stretches.size());
  for (Stretch& stretch : stretches) {
    if (!joined.empty() && belongs(joined.back(), stretch)) {
      joined.back().Extend(stretch);
    } else {
      joined.push_back(std::move(stretch));
    }
  }
  stretches = std::move(joined);
}

// Says of each stretch whether it can be a turn of a loop: its command leads at least three
// stretches, and this one is not far longer than they usually are.
std::vector<bool> FindTurns(const Stretches& stretches) {
  absl::flat_hash_map<absl::string_view, std::vector<double>> lengths;
  for (const Stretch& stretch : stretches) lengths[stretch.Leader()].push_back(stretch.seconds());
  for (auto& [leader, seconds] : lengths) std::ranges::sort(seconds);
  std::vector<bool> is_turn;
  for (const Stretch& stretch : stretches) {
    const std::vector<double>& seconds = lengths[stretch.Leader()];
    is_turn.push_back(!IsLoop(stretch) && seconds.size() >= 3 &&
                      stretch.seconds() <= 10 * seconds[seconds.size() / 2]);
  }
  return is_turn;
}

// Returns the end of the turns from `first` on, which is where none of their commands comes again.
size_t EndOfTurns(const Stretches& stretches, const std::vector<bool>& is_turn, size_t first) {
  size_t end = first + 1;
  for (size_t turn = first; turn < end && is_turn[turn]; ++turn) {
    for (size_t later = end; later < stretches.size() && is_turn[later]; ++later) {
      if (stretches[later].Leader() == stretches[turn].Leader()) end = later + 1;
    }
  }
  return end;
}

void JoinLoops(Stretches& stretches) {
  constexpr size_t kFewestTurns = 5;
  const std::vector<bool> is_turn = FindTurns(stretches);
  Stretches joined;
  for (size_t next = 0; next < stretches.size();) {
    const size_t end = EndOfTurns(stretches, is_turn, next);
    const bool is_loop = end - next >= kFewestTurns;
    Stretch& stretch = joined.emplace_back(stretches[next++]);
    if (is_loop) stretch.longest_turn_seconds = stretch.seconds();
    for (; is_loop && next < end; ++next) {
      stretch.longest_turn_seconds =
          std::max(stretch.longest_turn_seconds, stretches[next].seconds());
      stretch.Extend(stretches[next]);
    }
  }
  stretches = std::move(joined);
  JoinNeighbours(IsAnotherTurn, stretches);
}

// What is lost by merging two neighbours. As in Ward's method of clustering, two brief stretches
// join each other before either joins a long one. A stretch without a name is most often the end of
// the command before it, whose last moments no sample saw.
double LossOfJoining(const Stretch& a, const Stretch& b) {
  const double seconds = a.seconds() * b.seconds() / std::max(a.seconds() + b.seconds(), 1e-9);
  return seconds * Unlikeness(a, b) * (b.Leader().empty() ? 0.5 : 1);
}

// Merges the two neighbours that lose least by it, of which one must be eligible. Returns false if
// there are none.
bool JoinClosest(const std::function<bool(const Stretch&)>& is_eligible, Stretches& stretches) {
  std::optional<std::pair<double, size_t>> best;
  for (size_t i = 1; i < stretches.size(); ++i) {
    if (!is_eligible(stretches[i - 1]) && !is_eligible(stretches[i])) continue;
    const std::pair candidate(LossOfJoining(stretches[i - 1], stretches[i]), i);
    if (!best || candidate < *best) best = candidate;
  }
  if (!best) return false;
  const auto later = stretches.begin() + static_cast<ptrdiff_t>(best->second);
  std::prev(later)->Extend(*later);
  stretches.erase(later);
  return true;
}

void ReduceTo(size_t most, Stretches& stretches) {
  if (stretches.size() <= most) return;
  JoinNeighbours(AreOnePhase, stretches);
  JoinLoops(stretches);
  while (stretches.size() > most) JoinClosest([](const Stretch&) { return true; }, stretches);
}

double CpuSecondsOf(const Stretches& stretches) {
  double sum = 0;
  for (const Stretch& stretch : stretches) sum += stretch.cpu_seconds;
  return sum;
}

// A stretch is too brief if it has next to nothing of both the job's time and its CPU time. One
// without a command to name must be four times as long, and an idle one `idle_factor` times.
void JoinBrief(double idle_factor, Stretches& stretches) {
  if (stretches.size() < 2) return;
  const double least_seconds =
      std::max(1.0, 0.005 * (stretches.back().end_time - stretches.front().start_time));
  const double least_cpu_seconds = std::max(1.0, 0.02 * CpuSecondsOf(stretches));
  const auto is_brief = [&](const Stretch& stretch) {
    if (stretch.IsIdle()) return stretch.seconds() < idle_factor * least_seconds;
    if (stretch.Leader().empty()) return stretch.seconds() < 4 * least_seconds;
    return stretch.seconds() < least_seconds && stretch.cpu_seconds < least_cpu_seconds;
  };
  while (JoinClosest(is_brief, stretches)) {
  }
}

// Times with few binary digits take less room in the store.
double InShortForm(double seconds) { return std::round(seconds * 128) / 128; }

v1::Phase PhaseOf(const Stretch& stretch) {
  v1::Phase phase;
  phase.set_start_time(InShortForm(stretch.start_time));
  phase.set_end_time(InShortForm(stretch.end_time));
  phase.set_cpu_seconds(InShortForm(stretch.cpu_seconds));
  if (const Stretch::Use* largest = stretch.LargestInMemory()) {
    phase.set_memory_command(largest->command);
    phase.set_command_memory_bytes(largest->memory_bytes);
  }
  if (stretch.Leader().empty()) return phase;
  phase.set_cpu_command(stretch.uses[0].command);
  phase.set_command_cpu_seconds(InShortForm(stretch.uses[0].cpu_seconds));
  if (stretch.uses.size() > 1 && stretch.uses[1].cpu_seconds >= 0.05 * stretch.cpu_seconds) {
    phase.set_second_command(stretch.uses[1].command);
    phase.set_second_cpu_seconds(InShortForm(stretch.uses[1].cpu_seconds));
  }
  return phase;
}

Phases PhasesOf(const Stretches& stretches) {
  Phases phases;
  for (const Stretch& stretch : stretches) phases.Add(PhaseOf(stretch));
  if (phases.empty()) return phases;
  phases.begin()->set_start_time(stretches.front().start_time);
  phases.rbegin()->set_end_time(stretches.back().end_time);
  return phases;
}

Phases FewPhasesOf(Stretches stretches, double idle_factor) {
  JoinNeighbours(IsAnotherTurn, stretches);
  JoinNeighbours(AreOnePhase, stretches);
  if (stretches.size() > PhaseTable::kMaxPhases) JoinLoops(stretches);
  JoinBrief(idle_factor, stretches);
  ReduceTo(PhaseTable::kMaxPhases, stretches);
  JoinNeighbours(AreOnePhase, stretches);
  return PhasesOf(stretches);
}

std::optional<Stretch> StretchOf(const v1::Phase& phase) {
  const auto is_amount = [](double seconds) { return seconds >= 0 && seconds < 1e18; };
  if (!std::ranges::all_of(
          std::vector{phase.start_time(), phase.end_time() - phase.start_time(),
                      phase.cpu_seconds(), phase.command_cpu_seconds(), phase.second_cpu_seconds()},
          is_amount))
    return std::nullopt;
  Stretch stretch{.start_time = phase.start_time(),
                  .end_time = phase.end_time(),
                  .cpu_seconds = phase.cpu_seconds()};
  const auto add = [&](const std::string& command, double cpu_seconds) {
    if (command.empty() || stretch.Find(command) != nullptr) return;
    stretch.uses.push_back(
        {.command = command,
         .cpu_seconds = std::min(cpu_seconds, phase.cpu_seconds()),
         .memory_bytes = command == phase.memory_command() ? phase.command_memory_bytes() : 0});
  };
  add(phase.cpu_command(), phase.command_cpu_seconds());
  add(phase.second_command(), phase.second_cpu_seconds());
  add(phase.memory_command(), 0);
  return stretch;
}

}  // namespace

void PhaseTable::Append(Stretch stretch) {
  if (!stretches_.empty() && AreOnePhase(stretches_.back(), stretch))
    return stretches_.back().Extend(stretch);
  // The last stretch is complete now, so it is known whether it was only a turn.
  if (const size_t count = stretches_.size();
      count > 1 && IsAnotherTurn(stretches_[count - 2], stretches_.back())) {
    stretches_[count - 2].Extend(stretches_.back());
    stretches_.pop_back();
  }
  ReduceTo(kMaxStretches - 1, stretches_);
  stretches_.push_back(std::move(stretch));
}

void PhaseTable::ExtendLast(Stretch stretch) {
  if (stretches_.empty()) return Append(std::move(stretch));
  stretches_.back().Extend(stretch);
}

void PhaseTable::AddAlongside(const Phases& phases) {
  // The nodes of a job do not start a step at the same instant.
  constexpr double kToleranceSeconds = 0.5;
  Stretches added;
  for (const v1::Phase& phase : phases) {
    if (added.size() == kMaxStretches) break;
    if (std::optional<Stretch> stretch = StretchOf(phase)) added.push_back(*std::move(stretch));
  }
  if (added.empty()) return;
  std::vector<Stretches> layers(2);
  layers[0] = std::move(stretches_);
  layers[1] = std::move(added);
  stretches_ = Overlay(layers, kToleranceSeconds);
  ReduceTo(kMaxStretches, stretches_);
}

void PhaseTable::EndAt(double time) {
  while (stretches_.size() > 1 && stretches_.back().start_time >= time) {
    stretches_[stretches_.size() - 2].Extend(stretches_.back());
    stretches_.pop_back();
  }
  if (!stretches_.empty())
    stretches_.back().end_time = std::max(time, stretches_.back().start_time);
}

double PhaseTable::cpu_seconds() const { return CpuSecondsOf(stretches_); }

Phases PhaseTable::Rows() const { return FewPhasesOf(stretches_, /*idle_factor=*/4); }

Phases PhaseTable::RowsOfNode() const { return FewPhasesOf(stretches_, /*idle_factor=*/0.5); }

Phases PhaseTable::AllRows() const { return PhasesOf(stretches_); }

}  // namespace jobtop

#include "daemon/records/age_clock.h"

#include <algorithm>

#include "daemon/records/packing.h"

namespace jobtop {
namespace {

constexpr double kClockSlackSeconds = 60;
constexpr int kMostMarks = 64;

// A clock that is far behind after a boot is soon corrected. If it were believed, nothing would be
// deleted for a whole age.
constexpr double kLeastBehindSeconds = 3600;

}  // namespace

std::string AgeClock::StateAt(double wall_time) {
  store::ClockMarks state;
  state.add_marks()->set_offset_seconds(wall_time);
  return PackRecord(state);
}

std::string AgeClock::Advance(absl::string_view stored, Instant now) {
  const double own_seconds =
      has_advanced_ ? state_.running_seconds() + (now.uptime - now_.uptime) : 0;
  if (store::ClockMarks found; UnpackRecord(stored, found).ok()) state_ = std::move(found);
  state_.set_running_seconds(std::max(state_.running_seconds(), own_seconds));
  now_ = now;
  has_advanced_ = true;

  const double offset = now.wall - state_.running_seconds();
  const bool is_behind =
      !state_.marks().empty() && offset < state_.marks(0).offset_seconds() - kClockSlackSeconds;
  behind_since_uptime_ =
      is_behind ? std::optional(behind_since_uptime_.value_or(now.uptime)) : std::nullopt;
  if (!behind_since_uptime_ || now.uptime - *behind_since_uptime_ >= kLeastBehindSeconds)
    AddMark(offset);
  return PackRecord(state_);
}

// Only the lowest offset since a given moment matters, so a mark replaces all that are higher.
void AgeClock::AddMark(double offset_seconds) {
  auto& marks = *state_.mutable_marks();
  while (!marks.empty() && marks.rbegin()->offset_seconds() > offset_seconds) marks.RemoveLast();
  if (marks.empty() || marks.rbegin()->offset_seconds() < offset_seconds - kClockSlackSeconds) {
    // Nobody saw when the clock jumped, so the earlier offset counts up to now.
    if (!marks.empty()) marks.rbegin()->set_until_seconds(state_.running_seconds());
    marks.Add()->set_offset_seconds(offset_seconds);
  }
  marks.rbegin()->set_until_seconds(state_.running_seconds());
  if (marks.size() <= kMostMarks) return;
  marks[1].set_offset_seconds(marks[0].offset_seconds());
  marks.DeleteSubrange(0, 1);
}

double AgeClock::OldestKeptTime(double age_seconds) const {
  const double then = state_.running_seconds() - age_seconds;
  const auto mark = std::ranges::find_if(
      state_.marks(), [then](const auto& each) { return each.until_seconds() >= then; });
  if (mark == state_.marks().end()) return 0;
  return std::min(now_.wall - age_seconds, then + mark->offset_seconds());
}

}  // namespace jobtop

#include "daemon/sampling/step_tracker.h"

#include <set>
#include <string>

#include "model/part_roles.h"

namespace jobtop {
namespace {

constexpr int kMaxSteps = 256;

}  // namespace

void StepTracker::Update(const std::vector<ProcessGroup>& groups,
                         const std::vector<Place>& new_places, double time) {
  const auto note = [this](const Place& place, std::set<std::string>& names) {
    role_ = StrongerRole(role_, place.role);
    if (!place.step.empty()) names.insert(place.step);
  };
  std::set<std::string> present;
  for (const ProcessGroup& group : groups) note(*group.place, present);
  std::set<std::string> unrecorded = present;
  for (const Place& place : new_places) note(place, unrecorded);

  for (v1::Step& step : steps_) {
    unrecorded.erase(step.name());
    if (present.contains(step.name())) {
      step.clear_end_time();
    } else if (!step.has_end_time()) {
      step.set_end_time(time);
    }
  }
  for (const std::string& name : unrecorded) {
    if (steps_.size() == kMaxSteps) break;
    v1::Step& step = *steps_.Add();
    step.set_name(name);
    step.set_start_time(time);
    if (!present.contains(name)) step.set_end_time(time);
  }
}

void StepTracker::Close(double time) {
  for (v1::Step& step : steps_) {
    if (!step.has_end_time()) step.set_end_time(time);
  }
}

void StepTracker::Describe(v1::Part& part) const {
  part.set_role(role_);
  *part.mutable_steps() = steps_;
}

void StepTracker::Restore(const v1::Part& part) {
  role_ = part.role();
  steps_ = part.steps();
}

}  // namespace jobtop

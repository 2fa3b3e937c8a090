#include "model/failed_tasks.h"

#include <algorithm>
#include <map>
#include <optional>

#include "common/units.h"
#include "model/ending.h"
#include "model/job_ids.h"
#include "model/job_states.h"

namespace jobtop {
namespace {

// Returns the task's number: 3 for 40_3, 40[3], 40[3].server and 40.3.
std::optional<uint32_t> TaskNumber(absl::string_view id) {
  id.remove_prefix(WholeJobId(id).size());
  if (id.empty() || id[0] == '+') return std::nullopt;
  return ParseUnsigned32(id[0] == '[' ? id.substr(1, id.find(']') - 1) : id.substr(1));
}

// Returns how the task failed. The result is empty if the task has completed, or may yet do so.
std::optional<v1::Facts> FailureOf(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  if (!HasEnded(facts.state()) || facts.state() == v1::JOB_STATE_REQUEUED) return std::nullopt;
  v1::Facts ending;
  if (RanOutOfMemory(run)) {
    ending.set_state(v1::JOB_STATE_OUT_OF_MEMORY);
    return ending;
  }
  if (!FailedOrWasStopped(facts.state())) return std::nullopt;
  ending.set_state(facts.state());
  // When the scheduler stops a task, the signal that it used says nothing about the task.
  if (facts.state() != v1::JOB_STATE_FAILED) return ending;
  if (facts.has_exit_signal()) ending.set_exit_signal(facts.exit_signal());
  if (facts.exit_code() != 0) ending.set_exit_code(facts.exit_code());
  return ending;
}

void AddFailure(const v1::Facts& ending, uint32_t task, FailedTasks& array) {
  auto group = std::ranges::find_if(array.groups, [&ending](const FailedTasks::Group& each) {
    return each.ending.state() == ending.state() && each.ending.exit_code() == ending.exit_code() &&
           each.ending.exit_signal() == ending.exit_signal();
  });
  if (group == array.groups.end()) group = array.groups.insert(group, {.ending = ending});
  group->tasks.push_back(task);
  array.tasks.push_back(task);
}

}  // namespace

std::vector<FailedTasks> FindFailedTasks(const std::vector<const v1::Run*>& runs) {
  // Where an id was used twice, the later run stands for the task.
  std::map<absl::string_view, std::map<uint32_t, const v1::Run*>> tasks_of_array;
  for (const v1::Run* run : runs) {
    const std::string& id = run->facts().display_id();
    if (const std::optional<uint32_t> task = TaskNumber(id))
      tasks_of_array[WholeJobId(id)][*task] = run;
  }
  std::vector<FailedTasks> arrays;
  for (const auto& [id, tasks] : tasks_of_array) {
    FailedTasks array{.array_id = std::string(id), .facts = &tasks.begin()->second->facts()};
    for (const auto& [task, run] : tasks) {
      if (const std::optional<v1::Facts> ending = FailureOf(*run)) {
        AddFailure(*ending, task, array);
      } else if (run->facts().state() == v1::JOB_STATE_ENDED) {
        array.unknown_tasks.push_back(task);
      }
    }
    std::ranges::stable_sort(array.groups, std::greater(),
                             [](const FailedTasks::Group& each) { return each.tasks.size(); });
    if (!array.tasks.empty()) arrays.push_back(std::move(array));
  }
  return arrays;
}

}  // namespace jobtop

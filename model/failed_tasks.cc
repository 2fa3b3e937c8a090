#include "model/failed_tasks.h"

#include <algorithm>
#include <map>
#include <optional>

#include "common/units.h"
#include "model/ending.h"
#include "model/job_ids.h"
#include "model/job_states.h"
#include "model/task_ranges.h"

namespace jobtop {
namespace {

// Returns the numbers of the tasks that an id stands for: 3 for 40_3, 40[3], 40[3].server and 40.3,
// and several for 40_[3-9].
std::vector<uint32_t> TaskNumbers(absl::string_view id) {
  constexpr uint64_t kHighestSlurmTask = 4'000'000;
  std::vector<uint32_t> tasks;
  for (const TaskRange& range : TaskRangesInId(id)) {
    const uint64_t last = std::min<uint64_t>(range.last, kHighestSlurmTask);
    for (uint64_t task = range.first; task <= last && tasks.size() <= last; task += range.step)
      tasks.push_back(task);
  }
  id.remove_prefix(WholeJobId(id).size());
  if (id.empty() || id[0] == '+') return tasks;
  if (const auto task = ParseUnsigned32(id.substr(1, id.find(']') - 1))) tasks.push_back(*task);
  return tasks;
}

// How a task that did not complete ended.
struct TaskFailure {
  v1::JobState state = v1::JOB_STATE_FAILED;
  uint32_t exit_code = 0;
  std::optional<uint32_t> exit_signal;
};

struct TaskOutcome {
  size_t index = 0;  // The position of the task's run.
  std::optional<TaskFailure> failure;
  bool is_unknown = false;
};

// Returns how the task failed. The result is empty if the task has completed, or may yet do so.
std::optional<TaskFailure> FailureOf(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  if (!HasEnded(facts.state()) || facts.state() == v1::JOB_STATE_REQUEUED) return std::nullopt;
  if (RanOutOfMemory(run)) return TaskFailure{.state = v1::JOB_STATE_OUT_OF_MEMORY};
  if (!FailedOrWasStopped(facts.state())) return std::nullopt;
  TaskFailure failure{.state = facts.state()};
  // When the scheduler stops a task, the signal that it used says nothing about the task.
  if (facts.state() != v1::JOB_STATE_FAILED) return failure;
  if (facts.has_exit_signal()) failure.exit_signal = facts.exit_signal();
  failure.exit_code = facts.exit_code();
  return failure;
}

void AddFailure(const TaskFailure& failure, uint32_t task, FailedTasks& array) {
  auto group = std::ranges::find_if(array.groups, [&failure](const FailedTasks::Group& each) {
    return each.ending.state() == failure.state && each.ending.exit_code() == failure.exit_code &&
           each.ending.exit_signal() == failure.exit_signal.value_or(0);
  });
  if (group == array.groups.end()) {
    group = array.groups.emplace(group);
    group->ending.set_state(failure.state);
    if (failure.exit_signal) group->ending.set_exit_signal(*failure.exit_signal);
    if (failure.exit_code != 0) group->ending.set_exit_code(failure.exit_code);
  }
  group->tasks.push_back(task);
  array.tasks.push_back(task);
}

// Once waiting tasks are cancelled, Slurm's controller gives them only their array's id. Its
// accounting mostly keeps their range.
bool LacksCancelledTasks(const std::string& array_id,
                         const std::vector<std::string>& cancelled_ids) {
  const auto is_range = [&array_id](const std::string& id) {
    return WholeJobId(id) == array_id && !TaskRangesInId(id).empty();
  };
  return std::ranges::count(cancelled_ids, array_id) > 0 &&
         std::ranges::none_of(cancelled_ids, is_range);
}

}  // namespace

std::vector<FailedTasks> FindFailedTasks(const RunReader& runs,
                                         const std::vector<std::string>& cancelled_ids) {
  // Where an id was used twice, the later run stands for the task.
  std::map<std::string, std::map<uint32_t, TaskOutcome>> tasks_of_array;
  for (size_t index = 0; index < runs.size; ++index) {
    const std::shared_ptr<const v1::Run> run = runs.at(index);
    const std::string& id = run->facts().display_id();
    for (const uint32_t task : TaskNumbers(id)) {
      tasks_of_array[std::string(WholeJobId(id))][task] = {
          .index = index,
          .failure = FailureOf(*run),
          .is_unknown = run->facts().state() == v1::JOB_STATE_ENDED};
    }
  }
  for (const std::string& id : cancelled_ids) {
    const auto array = tasks_of_array.find(std::string(WholeJobId(id)));
    if (array == tasks_of_array.end()) continue;
    const TaskOutcome cancelled{.index = array->second.begin()->second.index,
                                .failure = TaskFailure{.state = v1::JOB_STATE_CANCELLED}};
    for (const uint32_t task : TaskNumbers(id)) array->second.emplace(task, cancelled);
  }
  std::vector<FailedTasks> arrays;
  for (const auto& [id, tasks] : tasks_of_array) {
    FailedTasks array{.array_id = id,
                      .example = tasks.begin()->second.index,
                      .lacks_cancelled_tasks = LacksCancelledTasks(id, cancelled_ids)};
    for (const auto& [task, outcome] : tasks) {
      if (outcome.failure) {
        AddFailure(*outcome.failure, task, array);
      } else if (outcome.is_unknown) {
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

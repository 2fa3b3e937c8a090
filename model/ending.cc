#include "model/ending.h"

#include <sys/wait.h>

#include <csignal>

#include "model/job_states.h"

namespace jobtop {
namespace {

v1::JobState EndState(bool being_killed, const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  const uint32_t status = run.script_exit().wait_status();
  if (facts.coming_state() != v1::JOB_STATE_UNSPECIFIED) return facts.coming_state();
  // A cancellation can be told from a timeout only if the scheduler has given the time limit.
  const bool knows_limit =
      !run.facts_inferred() && (run.unanswered().empty() || facts.has_time_limit_seconds());
  const bool was_stopped = being_killed || (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
  const bool is_at_limit =
      facts.has_time_limit_seconds() && run.wall_seconds() >= facts.time_limit_seconds() - 2;
  if (is_at_limit && (was_stopped || status != 0)) return v1::JOB_STATE_TIMEOUT;
  if (was_stopped && knows_limit) return v1::JOB_STATE_CANCELLED;
  if (run.usage().oom_kills() > 0) return v1::JOB_STATE_OUT_OF_MEMORY;
  if (!run.has_script_exit()) return v1::JOB_STATE_ENDED;
  return status == 0 ? v1::JOB_STATE_COMPLETED : v1::JOB_STATE_FAILED;
}

}  // namespace

bool HadOomKill(const v1::Run& run) {
  return run.usage().oom_kills() > 0 || run.facts().state() == v1::JOB_STATE_OUT_OF_MEMORY;
}

const v1::RunNode* NodeOfFirstOomKill(const v1::Run& run) {
  const v1::RunNode* first = nullptr;
  for (const v1::RunNode& node : run.nodes()) {
    if (node.has_first_oom_kill() && (first == nullptr || node.first_oom_kill().kill_time() <
                                                              first->first_oom_kill().kill_time()))
      first = &node;
  }
  return first;
}

bool RanOutOfMemory(const v1::Run& run) {
  const v1::JobState state = run.facts().state();
  return state == v1::JOB_STATE_OUT_OF_MEMORY ||
         (run.usage().oom_kills() > 0 && HasEnded(state) && !WasStopped(state));
}

v1::JobState ShownState(const v1::Run& run) {
  return RanOutOfMemory(run) ? v1::JOB_STATE_OUT_OF_MEMORY : run.facts().state();
}

void InferEnding(double time, bool being_killed, v1::Run& run) {
  v1::Facts& facts = *run.mutable_facts();
  if (HasKnownEnding(facts.state())) return;
  facts.set_state(EndState(being_killed, run));
  if (!facts.has_end_time()) facts.set_end_time(time);
  run.clear_activity();
  for (v1::RunNode& node : *run.mutable_nodes()) node.clear_activity();
  if (facts.state() != v1::JOB_STATE_COMPLETED && facts.state() != v1::JOB_STATE_FAILED) return;
  const uint32_t status = run.script_exit().wait_status();
  if (WIFEXITED(status)) facts.set_exit_code(WEXITSTATUS(status));
  if (WIFSIGNALED(status)) facts.set_exit_signal(WTERMSIG(status));
}

}  // namespace jobtop

#include "daemon/stacks/take_stacks.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "common/clock.h"
#include "common/status.h"
#include "daemon/stacks/shown_frames.h"
#include "model/stacks.h"
#include "model/stall.h"
#include "probe/client/probe_client.h"
#include "schedulers/ranks.h"

namespace jobtop {
namespace {

constexpr size_t kMaxStackProcesses = 1024;

// Returns the owner's live processes, in case there is no room or time for all: first the ranks
// that do not run, which are the likeliest to hold up the others, then the other ranks, then by CPU
// use.
std::vector<const v1::Process*> ProcessesToAsk(const std::vector<v1::Process>& processes,
                                               uid_t owner, v1::Stacks& stacks) {
  std::vector<const v1::Process*> chosen;
  for (const v1::Process& process : processes) {
    // A process whose main thread has ended is a zombie, though its other threads may run on.
    const bool has_ended = process.state() == "Z" && process.threads() <= 1;
    if (!has_ended && (!process.has_uid() || process.uid() == owner)) chosen.push_back(&process);
  }
  std::ranges::stable_sort(chosen, std::greater(), [](const v1::Process* process) {
    return std::tuple(process->has_rank(), process->has_rank() && process->state() != "R",
                      process->cpu_percent());
  });
  for (; chosen.size() > kMaxStackProcesses; chosen.pop_back())
    stacks.set_omitted_threads(stacks.omitted_threads() + std::max(chosen.back()->threads(), 1U));
  return chosen;
}

// A script's process has the script's name, so a shell is known by its program.
bool IsShellOrWrapper(const probe::ProcessStacks& stacks) {
  return !stacks.threads().empty() &&
         std::ranges::any_of(stacks.threads(0).frames(), [](const v1::Frame& frame) {
           return IsShell(frame.module()) || frame.module() == "time" ||
                  frame.module() == "timeout";
         });
}

v1::StackGroup GroupOfProcess(const v1::Process& process, const std::string& node) {
  v1::StackGroup group;
  group.set_count(1);
  group.set_command(process.name());
  group.set_main_threads(true);
  group.add_nodes(node);
  group.set_node_count(1);
  group.set_pid(process.pid());
  if (process.has_rank()) {
    group.mutable_ranks()->set_group(process.rank().group());
    group.mutable_ranks()->add_firsts(process.rank().number());
    group.mutable_ranks()->add_lasts(process.rank().number());
  }
  return group;
}

// Adds one group for each thread or, if the threads could not be read, one for the process.
void AddThreads(const probe::ProcessStacks& process, v1::StackGroup base, v1::Stacks& stacks) {
  stacks.set_omitted_threads(stacks.omitted_threads() + process.omitted_threads());
  base.set_problem(process.problem());
  if (process.threads().empty() && !process.problem().empty()) *stacks.add_groups() = base;
  for (const probe::ThreadStack& thread : process.threads()) {
    v1::StackGroup& group = *stacks.add_groups();
    group = base;
    group.set_main_threads(std::cmp_equal(thread.id(), base.pid()));
    group.set_running(thread.is_running() ? 1 : 0);
    group.set_blocked(thread.is_blocked() ? 1 : 0);
    if (!thread.problem().empty()) group.set_problem(thread.problem());
    for (v1::Frame& frame : ShownFrames(thread)) *group.add_frames() = std::move(frame);
  }
}

}  // namespace

absl::StatusOr<TakenStacks> TakeStacks(const PartRecord& record) {
  if (!record.processes || !record.part.has_uid())
    return absl::UnavailableError("the job's processes are not known yet");
  v1::Stacks threads;
  threads.set_take_time(Instant::Now().wall);
  const std::vector<const v1::Process*> asked =
      ProcessesToAsk(*record.processes, record.part.uid(), threads);
  std::vector<pid_t> pids;
  std::set<uint32_t> parents;
  for (const v1::Process* process : asked) {
    pids.push_back(static_cast<pid_t>(process->pid()));
    parents.insert(process->parent_pid());
  }
  probe::Reply reply;
  if (!pids.empty()) {
    ASSIGN_OR_RETURN(reply, AskProbeForStacks(record.part.uid(), pids, kMaxStackSeconds));
  }

  TakenStacks taken;
  for (int i = 0; i < reply.processes_size(); ++i) {
    const v1::Process& process = *asked[i];
    const probe::ProcessStacks& stacks = reply.processes(i);
    v1::StackGroup base = GroupOfProcess(process, record.part.node());
    base.set_launchers(StartsRanks(process.name()) ||
                       (parents.contains(process.pid()) && IsShellOrWrapper(stacks)));
    AddThreads(stacks, std::move(base), threads);
    if (stacks.has_fingerprint()) taken.fingerprints[process.pid()] = stacks.fingerprint();
  }
  AddStacks(threads, StackNodes::kSame, taken.stacks);
  return taken;
}

}  // namespace jobtop

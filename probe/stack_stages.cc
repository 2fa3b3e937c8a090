#include "probe/stack_stages.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "collectors/perf/code_map.h"
#include "common/clock.h"
#include "probe/snapshot/credentials.h"
#include "probe/snapshot/process_snapshot.h"
#include "probe/unwind/place_names.h"
#include "probe/unwind/python_frames.h"
#include "probe/unwind/unwinder.h"
#include "probe/workers.h"

namespace jobtop {
namespace {

constexpr double kUnwindingSeconds = 2.2;
constexpr double kWholeSeconds = 3.4;
constexpr double kReplySeconds = 0.15;  // Of kWholeSeconds, to put the names in place.
constexpr int kMaxThreadsOfJob = 4096;
constexpr int kMaxThreadsOfProcess = 256;

void UnwindProcess(pid_t pid, uid_t owner, int max_threads, double deadline,
                   const PublishResult& publish) {
  probe::ProcessStacks stacks;
  const absl::StatusOr<ProcessSnapshot> snapshot = TakeSnapshot(pid, owner, max_threads);
  const absl::Status status =
      snapshot.ok() ? BecomeOwner(snapshot->credentials) : snapshot.status();
  if (!status.ok()) {
    if (!absl::IsNotFound(status)) stacks.set_problem(std::string(status.message()));
    return publish(stacks.SerializeAsString());
  }
  publish(InnermostCalls(*snapshot).SerializeAsString());
  stacks = Unwind(*snapshot);
  if (RunsPython(stacks)) {
    publish(stacks.SerializeAsString());
    AddPythonFrames(pid, deadline - Uptime() - 0.1, stacks);
  }
  publish(stacks.SerializeAsString());
}

// One file, and the places in it that any process needs.
struct ModuleToName {
  pid_t pid = 0;
  probe::Module module;
  std::set<uint64_t> offsets;
  probe::Names names;
};
using ModulesToName = std::map<std::string, ModuleToName>;  // By serialized probe::Module.

// Returns the module of each of the process's modules, and adds the offsets of its calls to them.
std::vector<ModuleToName*> NoteCalls(pid_t pid, const probe::ProcessStacks& stacks,
                                     ModulesToName& all) {
  std::vector<ModuleToName*> own;
  for (const probe::Module& module : stacks.modules()) {
    own.push_back(
        &all.try_emplace(module.SerializeAsString(), ModuleToName{pid, module}).first->second);
  }
  for (const probe::ThreadStack& thread : stacks.threads()) {
    for (const probe::Call& call : thread.calls()) {
      if (call.has_module() && call.module() < own.size())
        own[call.module()]->offsets.insert(call.offset());
    }
  }
  return own;
}

void NameModules(ModulesToName& all, double deadline) {
  std::vector<ModuleToName*> modules;
  for (auto& [key, module] : all) modules.push_back(&module);
  const std::vector<WorkerOutcome> outcomes =
      RunWorkers(modules.size(), deadline, [&modules](size_t i, const PublishResult& publish) {
        const ModuleToName& each = *modules[i];
        NamePlaces(each.pid, each.module, each.offsets,
                   [&publish](const probe::Names& names) { publish(names.SerializeAsString()); });
      });
  for (size_t i = 0; i < modules.size(); ++i) modules[i]->names.ParseFromString(outcomes[i].result);
}

void AddFrames(const ModuleToName& module, uint64_t offset, probe::ThreadStack& thread) {
  const int first = thread.frames_size();
  const auto& places = module.names.place_of_offset();
  if (const auto place = places.find(offset); place != places.end())
    thread.mutable_frames()->MergeFrom(place->second.frames());
  if (thread.frames_size() == first) thread.add_frames();
  const absl::string_view name = ModuleName(module.module.path());
  for (int i = first; i < thread.frames_size(); ++i) {
    thread.mutable_frames(i)->set_module(std::string(name));
    thread.mutable_frames(i)->set_kind(KindOfModule(name));
  }
}

// Turns the calls into frames, which hold no path and no address.
void ReplaceCalls(const std::vector<ModuleToName*>& modules, probe::ProcessStacks& stacks) {
  for (probe::ThreadStack& thread : *stacks.mutable_threads()) {
    for (const probe::Call& call : thread.calls()) {
      if (call.has_module() && call.module() < modules.size()) {
        AddFrames(*modules[call.module()], call.offset(), thread);
      } else {
        thread.add_frames();
      }
    }
    thread.clear_calls();
  }
  stacks.clear_modules();
}

probe::Reply NameStacks(const probe::Request& request, const std::vector<WorkerOutcome>& unwound,
                        double deadline) {
  probe::Reply reply;
  ModulesToName all;
  std::vector<std::vector<ModuleToName*>> modules_of_process;
  for (int i = 0; i < request.pids_size(); ++i) {
    probe::ProcessStacks& stacks = *reply.add_processes();
    stacks.ParseFromString(unwound[i].result);
    if (unwound[i].end == WorkerOutcome::End::kTimedOut)
      stacks.set_problem("the process or its files could not be read in time");
    if (unwound[i].end == WorkerOutcome::End::kCrashed)
      stacks.set_problem("the program or one of its libraries is damaged or too large");
    modules_of_process.push_back(NoteCalls(request.pids(i), stacks, all));
  }
  NameModules(all, deadline);
  for (int i = 0; i < request.pids_size(); ++i)
    ReplaceCalls(modules_of_process[i], *reply.mutable_processes(i));
  return reply;
}

// The groups of any of the owner's processes will do to read the files of all.
Credentials CredentialsOfJob(const probe::Request& request) {
  for (const pid_t pid : request.pids()) {
    const std::optional<Credentials> found = ReadCredentials(pid);
    if (found && found->IsWhollyOf(request.owner())) return *found;
  }
  return Credentials();
}

}  // namespace

absl::StatusOr<std::string> TakeJobStacks(const probe::Request& request) {
  const double start = Uptime();
  const Credentials credentials = CredentialsOfJob(request);
  const int max_threads =
      std::clamp(kMaxThreadsOfJob / request.pids_size(), 1, kMaxThreadsOfProcess);
  const double unwinding_deadline = start + kUnwindingSeconds;
  const std::vector<WorkerOutcome> unwound = RunWorkers(
      request.pids_size(), unwinding_deadline, [&](size_t i, const PublishResult& publish) {
        UnwindProcess(request.pids(i), request.owner(), max_threads, unwinding_deadline, publish);
      });

  const double deadline = start + kWholeSeconds;
  std::vector<WorkerOutcome> named =
      RunWorkers(1, deadline, [&](size_t, const PublishResult& publish) {
        probe::Reply reply;
        if (const absl::Status status = BecomeOwner(credentials); status.ok()) {
          reply = NameStacks(request, unwound, deadline - kReplySeconds);
        } else {
          reply.set_error(std::string(status.message()));
        }
        publish(reply.SerializeAsString());
      });
  if (named[0].result.empty())
    return absl::UnavailableError("jobtop-probe could not name the calls in time");
  return std::move(named[0].result);
}

}  // namespace jobtop

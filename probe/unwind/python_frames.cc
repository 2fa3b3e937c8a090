#include "probe/unwind/python_frames.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "collectors/perf/code_map.h"
#include "common/clock.h"
#include "common/subprocess.h"
#include "probe/unwind/function_names.h"

namespace jobtop {
namespace {

constexpr int kMaxPythonFrames = 256;

// Before Python 3.11, py-spy cannot tell a thread's id without stopping it.
probe::ThreadStack* ThreadOfDump(const nlohmann::json& dump, bool is_only_thread,
                                 probe::ProcessStacks& stacks) {
  for (probe::ThreadStack& thread : *stacks.mutable_threads()) {
    if (dump.at("os_thread_id") == thread.id()) return &thread;
  }
  const bool is_main = is_only_thread || dump.at("thread_name") == "MainThread";
  return is_main && !stacks.threads().empty() ? stacks.mutable_threads(0) : nullptr;
}

}  // namespace

bool RunsPython(const probe::ProcessStacks& stacks) {
  return std::ranges::any_of(stacks.modules(), [](const probe::Module& module) {
    return IsPythonInterpreter(ModuleName(module.path()));
  });
}

bool ApplyPySpyDump(absl::string_view json, probe::ProcessStacks& stacks) try {
  const nlohmann::json dumps = nlohmann::json::parse(json);
  for (const nlohmann::json& dump : dumps) {
    probe::ThreadStack* thread = ThreadOfDump(dump, dumps.size() == 1, stacks);
    if (thread == nullptr || !thread->python_frames().empty()) continue;
    for (const nlohmann::json& call : dump.at("frames")) {
      if (thread->python_frames().size() == kMaxPythonFrames) break;
      v1::Frame frame;
      frame.set_function(call.at("name").get<std::string>().substr(0, kMaxNameBytes));
      const auto path = call.at("filename").get<std::string>();
      frame.set_file(std::string(ModuleName(path).substr(0, kMaxNameBytes)));
      if (const int line = call.at("line"); line > 0) frame.set_line(line);
      frame.set_module("python");
      *thread->add_python_frames() = std::move(frame);
    }
  }
  return true;
} catch (const nlohmann::json::exception&) {
  return false;
}

void AddPythonFrames(pid_t pid, double seconds, probe::ProcessStacks& stacks) {
  if (!FindProgram("py-spy"))
    return stacks.set_problem("Python's frames need py-spy, which the node does not have");
  // py-spy fails if the process changes its stack while it is read.
  constexpr int kTries = 3;
  const double deadline = Uptime() + seconds;
  for (int i = 0; i < kTries && Uptime() < deadline; ++i) {
    const absl::StatusOr<CommandResult> result = RunCommand(
        {.arguments = {"py-spy", "dump", "--nonblocking", "--json", "--pid", absl::StrCat(pid)},
         .timeout_seconds = deadline - Uptime()});
    if (result.ok() && result->succeeded && ApplyPySpyDump(result->output, stacks)) return;
  }
  stacks.set_problem("py-spy could not read Python's frames");
}

}  // namespace jobtop

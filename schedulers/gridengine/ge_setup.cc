// Checks of a site's queues.
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "schedulers/diagnosis.h"
#include "schedulers/gridengine/ge_output.h"
#include "schedulers/gridengine/ge_scheduler.h"

namespace jobtop {
namespace {

// Without the account in "root@/path".
std::string GeEpilogIn(const std::string& settings) {
  const std::string value = GeSetting(settings, "epilog");
  return absl::EqualsIgnoreCase(value, "none") ? "" : value.substr(value.find('@') + 1);
}

}  // namespace

std::vector<v1::Diagnosis> GeScheduler::Diagnose() const {
  constexpr const char* kHook = "sge-epilog";
  std::vector<v1::Diagnosis> found;
  const std::string global = GeEpilogIn(commands_.CachedOutput({"qconf", "-sconf"}).value_or(""));
  const std::vector<std::string> queues = absl::StrSplit(
      commands_.CachedOutput({"qconf", "-sql"}).value_or(""), '\n', absl::SkipWhitespace());
  for (const std::string& queue : queues) {
    const std::string settings = commands_.CachedOutput({"qconf", "-sq", queue}).value_or("");
    const std::string own = GeEpilogIn(settings);
    const std::string& program = own.empty() ? global : own;
    const bool is_interactive = absl::StrContains(settings, "INTERACTIVE");
    if (is_interactive && RunsHook(program, kHook)) {
      found.push_back(ErrorOf("hook", {queue + " has jobtop's epilog and takes interactive jobs",
                                       "The queue, which Grid Engine puts in error after a qrsh.",
                                       "Set its qtype to BATCH, or remove the epilog."}));
    } else {
      found.push_back(
          JudgeHook("The epilog of " + queue, program, kHook,
                    std::string(is_interactive ? "Set its qtype to BATCH. Then run" : "Run") +
                        ": qconf -mattr queue epilog " + HookPath(kHook) + " " + queue));
    }
    if (own.ends_with(kHook) && !global.empty() && !global.ends_with(kHook))
      found.push_back(DisplacedBy(queue + " has jobtop's epilog", global,
                                  "Give the queue a script that calls both."));
  }
  return found;
}

}  // namespace jobtop

// Checks of a site's queues, and of whether the qmaster answers the daemon.
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "schedulers/diagnosis.h"
#include "schedulers/gridengine/ge_output.h"
#include "schedulers/gridengine/ge_scheduler.h"

namespace jobtop {
namespace {

// Returns the epilog's path without the account in "root@/path", or "" if there is no epilog.
std::string GeEpilogIn(const std::string& settings) {
  const std::string value = GeSetting(settings, "epilog");
  return absl::EqualsIgnoreCase(value, "none") ? "" : value.substr(value.find('@') + 1);
}

}  // namespace

absl::StatusOr<std::vector<v1::Diagnosis>> GeScheduler::DiagnoseEpilogs() const {
  constexpr const char* kHook = "sge-epilog";
  std::vector<v1::Diagnosis> found;
  ASSIGN_OR_RETURN(const std::string config, commands_.Output({"qconf", "-sconf"}));
  ASSIGN_OR_RETURN(const std::string names, commands_.Output({"qconf", "-sql"}));
  const std::string global = GeEpilogIn(config);
  const std::vector<std::string> queues = absl::StrSplit(names, '\n', absl::SkipWhitespace());
  for (const std::string& queue : queues) {
    ASSIGN_OR_RETURN(const std::string settings, commands_.Output({"qconf", "-sq", queue}));
    const std::string own = GeEpilogIn(settings);
    const std::string& program = own.empty() ? global : own;
    const bool is_interactive = absl::StrContains(settings, "INTERACTIVE");
    if (is_interactive && RunsHook(program, kHook)) {
      found.push_back(ErrorOf("hook", {queue + " has jobtop's epilog and takes interactive jobs",
                                       "The queue, which Grid Engine puts in error after a qrsh.",
                                       "Set its qtype to BATCH, or remove the epilog."}));
    } else {
      found.push_back(
          CheckHook("The epilog of " + queue, program, kHook,
                    std::string(is_interactive ? "Set its qtype to BATCH. Then run" : "Run") +
                        ": qconf -mattr queue epilog " + HookPath(kHook) + " " + queue));
    }
    if (own.ends_with(kHook) && !global.empty() && !global.ends_with(kHook))
      found.push_back(DisplacedHookError(queue + " has jobtop's epilog", global,
                                         "Give the queue a script that calls both."));
  }
  return found;
}

std::vector<v1::Diagnosis> GeScheduler::Diagnose() const {
  absl::StatusOr<std::vector<v1::Diagnosis>> found = DiagnoseEpilogs();
  if (found.ok()) return *std::move(found);
  return {DoctorCannotAsk(found.status(), "qconf")};
}

std::vector<v1::Diagnosis> GeScheduler::DiagnoseNode(const std::string& host) const {
  // Any number shows whether the qmaster answers, and this is the highest that it gives out.
  absl::Status status = Describe("9999999").status();
  if (status.ok()) status = commands_.Output({"qconf", "-sql"}).status();
  if (status.ok()) return {};
  return {DaemonCannotAsk(status, absl::StrContains(status.message(), kNoSubmitHost)
                                      ? "For each such node, run: qconf -as " + host
                                      : "Make qstat and qconf work for root on that node, and put "
                                        "SGE_ROOT in /etc/jobtop/environment.")};
}

}  // namespace jobtop

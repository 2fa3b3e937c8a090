// Checks of a site's epilogue and hooks, which only root on a compute node can see.
#include <unistd.h>

#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "schedulers/diagnosis.h"
#include "schedulers/pbs/pbs_scheduler.h"

namespace jobtop {

std::vector<v1::Diagnosis> PbsScheduler::Diagnose() const {
  constexpr const char* kHook = "pbs-epilogue";
  const std::string folder = Home() + "/mom_priv";
  const std::string script = folder + "/epilogue";
  const bool may_have_script =
      access(script.c_str(), F_OK) == 0 || errno != ENOENT || !Exists(folder);
  std::string enabled;
  const std::string hooks = "\n" + commands_.CachedOutput({"qmgr", "-c", "list hook"}).value_or("");
  for (const absl::string_view hook : absl::StrSplit(hooks, "\nHook ")) {
    if (enabled != "jobtop" && absl::StrContains(hook, "execjob_epilogue") &&
        SettingIn(hook, "enabled") == "true")
      enabled = std::string(absl::StripAsciiWhitespace(hook.substr(0, hook.find('\n'))));
  }
  if (enabled.empty())
    return {JudgeHook("The epilogue", may_have_script ? script : "", kHook,
                      "Run: install -m 500 " + HookPath(kHook) + " " + script)};
  if (enabled != "jobtop") {
    return {WarningOf(
        "hook", {"the hook " + enabled + " is enabled, so PBS runs no epilogue script",
                 "The summary at the end of each job's output.",
                 "Import " + HookPath("pbs_hook.py") + " as the execjob_epilogue hook 'jobtop'."})};
  }
  if (Exists(script) && !RunsHook(script, kHook) &&
      !absl::StrContains(ReadSettings(folder + "/hooks/jobtop.CF"), "site_epilogue"))
    return {DisplacedBy("the hook jobtop is enabled", script,
                        "Name it as site_epilogue in that hook's configuration.")};
  return {AllWell("hook", "the hook jobtop is enabled")};
}

}  // namespace jobtop

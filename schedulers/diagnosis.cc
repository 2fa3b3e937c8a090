#include "schedulers/diagnosis.h"

#include <unistd.h>

#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/version.h"
#include "schedulers/queries.h"

namespace jobtop {

v1::Diagnosis AllWell(const std::string& check, const std::string& found) {
  v1::Diagnosis diagnosis;
  diagnosis.set_check(check);
  diagnosis.set_found(found);
  return diagnosis;
}

v1::Diagnosis WarningOf(const std::string& check, const Flaw& flaw) {
  v1::Diagnosis diagnosis = AllWell(check, flaw.found);
  diagnosis.set_severity(v1::SEVERITY_WARNING);
  diagnosis.set_loss(flaw.loss);
  diagnosis.set_fix(flaw.fix);
  return diagnosis;
}

v1::Diagnosis ErrorOf(const std::string& check, const Flaw& flaw) {
  v1::Diagnosis diagnosis = WarningOf(check, flaw);
  diagnosis.set_severity(v1::SEVERITY_ERROR);
  return diagnosis;
}

std::string HookPath(const std::string& hook) {
  return InstallPrefix() + "/libexec/jobtop/" + hook;
}

bool RunsHook(const std::string& program, const std::string& hook) {
  if (program.ends_with("/" + hook)) return true;
  const std::string text = ReadSettings(program);
  return !text.empty() &&
         (absl::StrContains(text, "/" + hook) || text == ReadSettings(HookPath(hook)));
}

v1::Diagnosis JudgeHook(const std::string& setting, const std::string& program,
                        const std::string& hook, const std::string& how_to_set) {
  const std::string loss = "The summary at the end of each job's output.";
  if (program.empty()) return WarningOf("hook", {setting + " is not set", loss, how_to_set});
  const std::string found = absl::StrCat(setting, " is ", program);
  if (access(program.c_str(), R_OK) != 0) {
    return WarningOf(
        "hook", {found + (errno == ENOENT ? ", which this host lacks" : ", which you cannot read"),
                 "Perhaps the summary at the end of each job's output.",
                 "Run this as root on a compute node. The hook is " + HookPath(hook) + "."});
  }
  if (RunsHook(program, hook)) return AllWell("hook", found);
  return WarningOf("hook", {found + ", which does not call jobtop's hook", loss,
                            absl::StrCat("Add this line to it: ", HookPath(hook), " \"$@\"")});
}

v1::Diagnosis DisplacedBy(const std::string& reason, const std::string& program,
                          const std::string& fix) {
  return ErrorOf("hook", {absl::StrCat(reason, ", so ", program, " does not run"),
                          "Whatever the site's own epilogue did.", fix});
}

}  // namespace jobtop

#include "schedulers/diagnosis.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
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

v1::Diagnosis DoctorCannotAsk(const absl::Status& failure, const std::string& command,
                              const std::string& queues) {
  return ErrorOf("scheduler", {CauseOf(failure), "The limits of " + queues + ", and grades.",
                               "Make " + command + " work on this host."});
}

v1::Diagnosis DaemonCannotAsk(const absl::Status& failure, const std::string& fix) {
  return ErrorOf("scheduler", {"jobtopd cannot ask the scheduler: " + CauseOf(failure),
                               "Grades and advice in the jobs' output.", fix});
}

std::string HookPath(const std::string& hook) {
  return InstallPrefix() + "/libexec/jobtop/" + hook;
}

bool RunsHook(const std::string& program, const std::string& hook) {
  if (program.ends_with("/" + hook)) return true;
  const std::string text = ReadSettings(program);
  if (!text.empty() && text == ReadSettings(HookPath(hook))) return true;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> words =
        absl::StrSplit(line.substr(0, line.find('#')), absl::ByAnyChar(" \t;&|=\"'"));
    // A path that starts with a variable cannot be checked.
    const auto is_hook = [&hook](const std::string& word) {
      return word.ends_with("/" + hook) && (word[0] != '/' || Exists(word));
    };
    if (std::ranges::any_of(words, is_hook)) return true;
  }
  return false;
}

v1::Diagnosis CheckHook(const std::string& setting, const std::string& program,
                        const std::string& hook, const std::string& how_to_set, HookUser user) {
  const std::string loss = "The summary at the end of each job's output.";
  if (program.empty()) return WarningOf("hook", {setting + " is not set", loss, how_to_set});
  const std::string found = absl::StrCat(setting, " is ", program);
  struct stat status {};
  if (stat(program.c_str(), &status) != 0 && errno == ENOENT) {
    return WarningOf(
        "hook", {found + ", which this host lacks", "The summary, if compute nodes lack it too.",
                 "Correct the path. The hook is " + HookPath(hook) + "."});
  }
  const mode_t needed = user == HookUser::kRoot ? S_IXUSR : S_IXOTH;
  if (status.st_mode != 0 && (status.st_mode & needed) == 0)
    return ErrorOf("hook", {found + ", which jobs cannot run", loss, "Run: chmod 755 " + program});
  if (access(program.c_str(), R_OK) != 0)
    return WarningOf("hook", {found + ", which you cannot read", "Nothing, perhaps.",
                              "Run this as root on a compute node."});
  if (RunsHook(program, hook)) return AllWell("hook", found);
  return WarningOf("hook", {found + ", which does not call jobtop's hook", loss,
                            absl::StrCat("Add this line to it: ", HookPath(hook), " \"$@\"")});
}

v1::Diagnosis DisplacedHookError(const std::string& reason, const std::string& program,
                                 const std::string& fix) {
  return ErrorOf("hook", {absl::StrCat(reason, ", so ", program, " does not run"),
                          "Whatever the site's own epilogue did.", fix});
}

}  // namespace jobtop

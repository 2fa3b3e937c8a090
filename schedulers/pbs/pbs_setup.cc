// Checks of a site's epilogue and hooks, and of what the server lets the daemon see.
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/users.h"
#include "schedulers/diagnosis.h"
#include "schedulers/pbs/pbs_scheduler.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

constexpr const char* kPbsHook = "pbs-epilogue";

// Joins continuation lines. PBS breaks a long value anywhere, and goes on after a tab.
std::string Unwrapped(absl::string_view text) { return absl::StrReplaceAll(text, {{"\n\t", ""}}); }

// A node's file for a hook leaves out what has its default, and a hook is enabled by default.
bool IsEnabledEpilogueHook(absl::string_view settings) {
  return absl::StrContains(SettingIn(settings, "event"), "execjob_epilogue") &&
         !absl::EqualsIgnoreCase(SettingIn(settings, "enabled"), "false");
}

// Returns the names of the enabled epilogue hooks, from the copies that the server sends to each
// node.
std::vector<std::string> EpilogueHooksOfNode(const std::string& mom_folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator file(mom_folder + "/hooks", error), end; file != end;
       file.increment(error)) {
    if (file->path().extension() == ".HK" && IsEnabledEpilogueHook(ReadSettings(file->path())))
      names.push_back(file->path().stem());
  }
  std::ranges::sort(names);
  return names;
}

// Returns the names of the enabled epilogue hooks in the output of `qmgr -c 'list hook'`.
std::vector<std::string> EpilogueHooksOfServer(absl::string_view listing) {
  std::vector<std::string> names;
  const std::string text = "\n" + Unwrapped(listing);
  for (const absl::string_view hook : absl::StrSplit(text, "\nHook ")) {
    if (IsEnabledEpilogueHook(hook))
      names.emplace_back(absl::StripAsciiWhitespace(hook.substr(0, hook.find('\n'))));
  }
  return names;
}

// Checks that jobtop's hook is among `hooks`, the enabled epilogue hooks, of which there is at
// least one.
v1::Diagnosis CheckEpilogueHooks(const std::vector<std::string>& hooks) {
  if (std::ranges::count(hooks, "jobtop") > 0) return AllWell("hook", "the hook jobtop is enabled");
  return WarningOf(
      "hook", {"the hook " + hooks.front() + " is enabled, so PBS runs no epilogue script",
               "The summary at the end of each job's output.",
               "Import " + HookPath("pbs_hook.py") + " as the execjob_epilogue hook 'jobtop'."});
}

v1::Diagnosis CheckEpilogueOfNode(const std::string& mom_folder) {
  const std::string script = mom_folder + "/epilogue";
  const std::vector<std::string> hooks = EpilogueHooksOfNode(mom_folder);
  if (hooks.empty()) {
    return CheckHook("The epilogue", Exists(script) ? script : "", kPbsHook,
                     "Run: install -m 500 " + HookPath(kPbsHook) + " " + script, HookUser::kRoot);
  }
  // A script that calls jobtop's program has other work to do too, unlike a copy of that program.
  const bool is_copy = !ReadSettings(script).starts_with("#!") && RunsHook(script, kPbsHook);
  if (std::ranges::count(hooks, "jobtop") > 0 && Exists(script) && !is_copy &&
      !absl::StrContains(ReadSettings(mom_folder + "/hooks/jobtop.CF"), "site_epilogue"))
    return DisplacedHookError("the hook jobtop is enabled", script,
                              "Name it as site_epilogue in that hook's configuration.");
  return CheckEpilogueHooks(hooks);
}

absl::string_view WithoutDomain(absl::string_view host) { return host.substr(0, host.find('.')); }

// Returns whether the server shows all jobs to `user` on `host`. `server` is the output of `qstat
// -B -f`. Nodes go by short names, so domains are not compared.
bool SeesAllJobs(absl::string_view server, const std::string& user, const std::string& host) {
  if (absl::EqualsIgnoreCase(SettingIn(server, "query_other_jobs"), "true")) return true;
  if (user == "root" && WithoutDomain(SettingIn(server, "server_host")) == WithoutDomain(host))
    return true;
  const std::string staff = SettingIn(server, "operators") + "," + SettingIn(server, "managers");
  for (absl::string_view entry : absl::StrSplit(staff, ',')) {
    entry = absl::StripPrefix(absl::StripAsciiWhitespace(entry), "+");
    if (absl::ConsumePrefix(&entry, user + "@") &&
        (absl::StartsWith(entry, "*") || WithoutDomain(entry) == WithoutDomain(host)))
      return true;
  }
  return false;
}

}  // namespace

std::string PbsScheduler::MomFolder() const {
  for (const char* name : {"PBS_MOM_HOME", "PBS_HOME"}) {
    if (const std::string home = Setting(name); !home.empty()) return home + "/mom_priv";
  }
  return IsTorque() ? "/var/spool/torque/mom_priv" : "/var/spool/pbs/mom_priv";
}

std::vector<v1::Diagnosis> PbsScheduler::Diagnose() const {
  // A server or a login node can have the folder too, with nothing in it.
  const std::string folder = MomFolder();
  if (Setting("PBS_START_MOM") != "0" && access(folder.c_str(), R_OK | X_OK) == 0)
    return {CheckEpilogueOfNode(folder)};
  // Only root on the server gets this list. Others get a refusal, with exit status 0.
  const absl::StatusOr<CommandResult> listing = commands_.Run({"qmgr", "-c", "list hook"});
  if (listing.ok() && listing->succeeded) {
    if (const auto hooks = EpilogueHooksOfServer(listing->output); !hooks.empty())
      return {CheckEpilogueHooks(hooks)};
  }
  return {AllWell("hook", "it cannot be seen from here, so jobtopd checks it on each node")};
}

std::vector<v1::Diagnosis> PbsScheduler::DiagnoseNode(const std::string& host) const {
  std::vector<v1::Diagnosis> found;
  const absl::StatusOr<CommandResult> server = commands_.Run({"qstat", "-B", "-f"});
  const std::string user = UserName(geteuid());
  if (!server.ok() || !server->succeeded) {
    // PBS's pbs_iff proves who calls by connecting from a port below 1024.
    found.push_back(DaemonCannotAsk(
        server.ok() ? commands_.Failure("qstat", *server) : server.status(),
        server.ok() && Printed(*server, "pbs_iff")
            ? "Add CAP_NET_BIND_SERVICE to CapabilityBoundingSet in jobtopd's unit, for pbs_iff."
            : "Make 'qstat -B -f' work for root on that node."));
  } else if (!absl::StrContains(server->output, "Server: ")) {
    found.push_back(DaemonCannotAsk(
        commands_.NotUnderstood("qstat -B", absl::InvalidArgumentError("it names no server")),
        "Check that jobtopd finds PBS's own qstat first in its PATH."));
  } else if (!SeesAllJobs(Unwrapped(server->output), user, host)) {
    found.push_back(ErrorOf(
        "scheduler", {"query_other_jobs is false, so PBS hides all jobs from jobtopd",
                      "Grades and advice in the jobs' output.",
                      absl::StrCat("For each such node, run on the server: qmgr -c 'set server "
                                   "operators += ",
                                   user, "@", host, "'")}));
  }
  // A daemon that is not root cannot look into the folder.
  const std::string folder = MomFolder();
  if (Exists(folder) && access(folder.c_str(), R_OK | X_OK) != 0) return found;
  if (v1::Diagnosis hook = CheckEpilogueOfNode(folder); hook.severity() != v1::SEVERITY_UNSPECIFIED)
    found.push_back(std::move(hook));
  return found;
}

}  // namespace jobtop

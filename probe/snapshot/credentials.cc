#include "probe/snapshot/credentials.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "collectors/directory.h"
#include "common/units.h"

namespace jobtop {
namespace {

std::vector<uint32_t> IdsIn(absl::string_view line) {
  std::vector<uint32_t> ids;
  for (const absl::string_view word : absl::StrSplit(line, absl::ByAnyChar(" \t"))) {
    if (uint32_t id = 0; absl::SimpleAtoi(word, &id)) ids.push_back(id);
  }
  return ids;
}

}  // namespace

// The kernel escapes a newline in the process's name, so a name cannot pass for a line.
std::optional<Credentials> ParseCredentials(absl::string_view status) {
  Credentials credentials;
  std::vector<gid_t> gids;
  for (absl::string_view line : absl::StrSplit(status, '\n')) {
    if (absl::ConsumePrefix(&line, "Uid:")) credentials.uids = IdsIn(line);
    if (absl::ConsumePrefix(&line, "Gid:")) gids = IdsIn(line);
    if (absl::ConsumePrefix(&line, "Groups:")) credentials.groups = IdsIn(line);
    if (absl::ConsumePrefix(&line, "CapEff:") &&
        !absl::SimpleHexAtoi(line, &credentials.capabilities))
      return std::nullopt;
  }
  if (credentials.uids.empty() || gids.empty()) return std::nullopt;
  credentials.gid = gids.front();
  return credentials;
}

std::optional<Credentials> ReadCredentials(pid_t pid) {
  const absl::StatusOr<Directory> directory = Directory::Open(absl::StrCat("/proc/", pid));
  if (!directory.ok()) return std::nullopt;
  return ParseCredentials(directory->Read("status", kMiB).value_or(""));
}

absl::Status BecomeOwner(const Credentials& owner) {
  constexpr uid_t kNobody = 65534;
  const Credentials nobody{.uids = {kNobody}, .gid = kNobody};
  const Credentials& target = owner.uids.empty() || owner.uids.front() == 0 ? nobody : owner;
  const uid_t uid = target.uids.front();
  if (geteuid() == 0 &&
      (setgroups(target.groups.size(), target.groups.data()) != 0 ||
       setresgid(target.gid, target.gid, target.gid) != 0 || setresuid(uid, uid, uid) != 0))
    return SystemError("jobtop-probe cannot become the job's owner");
  // A change of user drops the capabilities of root, but not those that another account was given.
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  // The owner must not be able to attach to the worker, whatever fs.suid_dumpable says.
  if (syscall(SYS_capset, &header, none.data()) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
    return SystemError("jobtop-probe cannot give up its privileges");
  // The site's variables can hold secrets, and the owner can read those of py-spy.
  const std::string path = Environment("PATH");
  // NOLINTNEXTLINE(concurrency-mt-unsafe): a worker has one thread.
  if (clearenv() != 0 || setenv("PATH", path.c_str(), 1) != 0)
    return SystemError("jobtop-probe cannot clear its environment");
  return absl::OkStatus();
}

}  // namespace jobtop

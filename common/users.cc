#include "common/users.h"

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <cerrno>

#include "common/units.h"

namespace jobtop {
namespace {

// One record of a database, with the memory that its strings point into.
template <typename Record>
class Entry {
 public:
  template <typename Lookup, typename Key>
  Entry(Lookup lookup, Key key) {
    constexpr size_t kLargestRecord = 16 * kMiB;  // A group lists all its members.
    while (lookup(key, &record_, strings_.data(), strings_.size(), &found_) == ERANGE &&
           strings_.size() < kLargestRecord) {
      strings_.resize(strings_.size() * 4);
    }
  }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  explicit operator bool() const { return found_ != nullptr; }
  const Record* operator->() const { return found_; }

 private:
  Record record_{};
  Record* found_ = nullptr;
  std::vector<char> strings_ = std::vector<char>(4096);
};

std::vector<gid_t> GroupsOf(uid_t uid) {
  const Entry<passwd> user(getpwuid_r, uid);
  if (!user) return {};
  int count = 64;
  std::vector<gid_t> groups;
  do {
    groups.resize(count);
  } while (getgrouplist(user->pw_name, user->pw_gid, groups.data(), &count) < 0 &&
           static_cast<size_t>(count) > groups.size());
  groups.resize(count);
  return groups;
}

}  // namespace

std::string UserName(uid_t uid) {
  const Entry<passwd> user(getpwuid_r, uid);
  return user ? user->pw_name : std::to_string(uid);
}

std::optional<uid_t> FindUser(const std::string& name) {
  const Entry<passwd> user(getpwnam_r, name.c_str());
  return user ? user->pw_uid : ParseUnsigned32(name);
}

std::optional<gid_t> FindGroup(const std::string& name) {
  const Entry<group> entry(getgrnam_r, name.c_str());
  return entry ? entry->gr_gid : ParseUnsigned32(name);
}

bool IsInAnyGroup(uid_t uid, const std::vector<std::string>& groups) {
  if (groups.empty()) return false;
  const std::vector<gid_t> own = GroupsOf(uid);
  return std::any_of(groups.begin(), groups.end(), [&own](const std::string& name) {
    const std::optional<gid_t> gid = FindGroup(name);
    return gid && std::find(own.begin(), own.end(), *gid) != own.end();
  });
}

}  // namespace jobtop

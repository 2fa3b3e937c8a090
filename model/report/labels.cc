#include "model/report/labels.h"

#include <algorithm>
#include <map>

#include "absl/base/thread_annotations.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/synchronization/mutex.h"
#include "common/host_list.h"
#include "common/text.h"
#include "common/units.h"
#include "common/users.h"

namespace jobtop {
namespace {

// A newer daemon can send values that have no name here.
std::string LowerName(absl::string_view name, absl::string_view prefix) {
  name = absl::StripPrefix(name, prefix);
  return name.empty() || name == "UNSPECIFIED" ? "unknown" : absl::AsciiStrToLower(name);
}

class UserNameCache {
 public:
  std::string NameOf(uint32_t uid) ABSL_LOCKS_EXCLUDED(mutex_) {
    {
      const absl::MutexLock lock(&mutex_);
      if (const auto found = names_.find(uid); found != names_.end()) return found->second;
    }
    // The lookup runs without the lock, so that a slow one does not delay names that are known.
    std::string name = UserName(uid);
    const absl::MutexLock lock(&mutex_);
    return names_.emplace(uid, std::move(name)).first->second;
  }

 private:
  absl::Mutex mutex_;
  std::map<uint32_t, std::string> names_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::string StateName(v1::JobState state) { return LowerName(JobState_Name(state), "JOB_STATE_"); }

std::string StateWords(v1::JobState state) {
  return absl::StrReplaceAll(StateName(state), {{"_", " "}});
}

std::string NodeStatusName(v1::NodeStatus status) {
  return LowerName(NodeStatus_Name(status), "NODE_STATUS_");
}

std::string SourceName(v1::Source source) { return LowerName(Source_Name(source), "SOURCE_"); }

std::string GapName(v1::Gap gap) { return LowerName(Gap_Name(gap), "GAP_"); }

std::string CachedUserName(uint32_t uid) {
  // The cache is never destroyed, because other threads may still use it while the program exits.
  static auto* const cache = new UserNameCache;
  return cache->NameOf(uid);
}

std::string OwnerName(const v1::Facts& facts) {
  if (!facts.user().empty()) return facts.user();
  return facts.has_uid() ? CachedUserName(facts.uid()) : "";
}

std::string ShortJobId(const v1::Facts& facts) {
  return CutToWidth(EscapeForTerminal(facts.display_id()), 24);
}

std::string JobTitle(const std::string& id, const v1::Facts& facts, size_t name_width) {
  const std::string name = CutToWidth(EscapeForTerminal(facts.name()), name_width);
  return absl::StrCat("Job ", id, name.empty() ? "" : " (" + name + ")",
                      facts.has_uid() ? " of " + OwnerName(facts) : "");
}

std::string CommandLabel(const v1::Process& process) {
  return process.command().empty() ? "[" + process.name() + "]" : process.command();
}

std::string CommandName(const v1::Command& command) {
  return command.has_name() ? command.name() : "(other)";
}

std::string FaultWords(const std::string& rule) {
  if (rule == "fewer-cpus") return "idle CPUs";
  if (rule == "less-memory") return "unused memory";
  if (rule == "more-memory") return "too little memory";
  if (rule == "shorter-time") return "unused time";
  return rule == "longer-time" ? "too little time" : rule;
}

std::vector<std::string> NodeNames(const v1::Run& run) {
  std::vector<std::string> names;
  for (const v1::RunNode& node : run.nodes()) names.push_back(node.name());
  return names;
}

std::string NodeList(const v1::Run& run) { return CompressHostList(NodeNames(run)); }

void SortNodeNames(std::vector<std::string>& names) {
  std::ranges::sort(names, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
}

std::string BriefNodeList(const std::vector<std::string>& names) {
  const std::string list = CompressHostList(names);
  return names.size() > 1 && list.size() > 20 ? FormatCount(names.size(), "node") : list;
}

}  // namespace jobtop

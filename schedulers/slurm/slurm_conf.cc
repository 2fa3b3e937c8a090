#include "schedulers/slurm/slurm_conf.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/host_list.h"
#include "common/posix.h"

namespace jobtop {
namespace {

void AddConfValues(const std::string& path, absl::string_view key, int depth,
                   std::vector<std::string>& values) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> words = absl::StrSplit(
        line.substr(0, line.find('#')), absl::ByAnyChar("= \t\r\""), absl::SkipEmpty());
    if (words.size() < 2) continue;
    if (absl::EqualsIgnoreCase(words[0], key)) values.push_back(words[1]);
    if (absl::EqualsIgnoreCase(words[0], "Include") && depth < 4)
      AddConfValues(words[1][0] == '/' ? words[1] : path.substr(0, path.rfind('/') + 1) + words[1],
                    key, depth + 1, values);
  }
}

}  // namespace

std::vector<std::string> ValuesInSlurmConf(const std::string& path, absl::string_view key) {
  std::vector<std::string> values;
  AddConfValues(path, key, 0, values);
  return values;
}

std::string SlurmConfPath() {
  // A node without its own slurm.conf has the controller's under /run.
  for (const std::string& path : {Environment("SLURM_CONF"), std::string("/etc/slurm/slurm.conf"),
                                  std::string("/run/slurm/conf/slurm.conf")}) {
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return "";
}

bool DetectsGpus(absl::string_view gres_conf, const std::string& host) {
  bool everywhere = false;
  for (const absl::string_view line : absl::StrSplit(gres_conf, '\n')) {
    std::map<std::string, absl::string_view> values;
    for (const absl::string_view word : absl::StrSplit(
             line.substr(0, line.find('#')), absl::ByAnyChar(" \t\r"), absl::SkipEmpty())) {
      const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(word, '=');
      values[absl::AsciiStrToLower(parts.first)] = parts.second;
    }
    if (!values.contains("autodetect")) continue;
    const bool detects = !absl::EqualsIgnoreCase(values["autodetect"], "off");
    if (!values.contains("nodename")) {
      everywhere = detects;
    } else if (const auto hosts = ExpandHostList(values["nodename"]);
               hosts.ok() && std::ranges::count(*hosts, host) > 0) {
      return detects;
    }
  }
  return everywhere;
}

std::string SlurmClusterName() {
  const std::vector<std::string> names = ValuesInSlurmConf(SlurmConfPath(), "ClusterName");
  return names.empty() ? "" : absl::AsciiStrToLower(names.back());
}

}  // namespace jobtop

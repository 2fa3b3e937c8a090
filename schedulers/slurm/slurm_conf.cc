#include "schedulers/slurm/slurm_conf.h"

#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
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

std::string SlurmClusterName() {
  // A node without its own slurm.conf has the controller's under /run.
  for (const std::string& path : {Environment("SLURM_CONF"), std::string("/etc/slurm/slurm.conf"),
                                  std::string("/run/slurm/conf/slurm.conf")}) {
    const std::vector<std::string> names = ValuesInSlurmConf(path, "ClusterName");
    if (!names.empty()) return absl::AsciiStrToLower(names.back());
  }
  return "";
}

}  // namespace jobtop

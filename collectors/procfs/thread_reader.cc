#include "collectors/procfs/thread_reader.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/units.h"

namespace jobtop {

std::vector<ThreadState> ReadThreads(const ProcFs& proc, pid_t pid, WhichThreads which,
                                     size_t max_threads) {
  std::vector<pid_t> ids = max_threads == 1 ? std::vector{pid} : proc.ListThreads(pid);
  std::ranges::sort(ids);
  ids.resize(std::min(ids.size(), max_threads));
  std::vector<ThreadState> threads;
  for (const pid_t id : ids) {
    const auto read = [&](absl::string_view name) {
      return proc.root().Read(absl::StrCat(pid, "/task/", id, "/", name), kMiB).value_or("");
    };
    const std::string text = read("stat");
    const std::optional<ProcStat> stat = ParseProcStat(text);
    if (!stat || (which == WhichThreads::kRunning && stat->state != 'R')) continue;
    threads.push_back({.id = id,
                       .name = stat->name,
                       .state = stat->state,
                       .cpu_seconds = stat->cpu_seconds,
                       .last_cpu = ParseLastCpu(text),
                       .allowed_cpus = ParseAllowedCpus(read("status")),
                       .wait_channel = stat->state == 'R' ? "" : ParseWaitChannel(read("wchan"))});
  }
  return threads;
}

std::string ReadWaitChannel(const ProcFs& proc, pid_t pid) {
  return ParseWaitChannel(proc.root().Read(absl::StrCat(pid, "/wchan"), kKiB).value_or(""));
}

}  // namespace jobtop

// Checks of a site's queues, and of whether LSF answers the daemon.
#include "absl/strings/str_split.h"
#include "schedulers/diagnosis.h"
#include "schedulers/lsf/lsf_scheduler.h"

namespace jobtop {

std::vector<v1::Diagnosis> LsfScheduler::Diagnose() const {
  constexpr const char* kHook = "lsf-post-exec";
  std::vector<std::pair<std::string, std::string>> program_of_queue;
  const absl::StatusOr<std::string> output = commands_.Output({"bqueues", "-l"});
  if (!output.ok()) return {DoctorCannotAsk(output.status(), "bqueues")};
  for (const absl::string_view line : absl::StrSplit(*output, '\n')) {
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" ;"), absl::SkipEmpty());
    if (words.size() < 2) continue;
    if (words[0] == "QUEUE:") program_of_queue.emplace_back(words[1], "");
    if (words[0] != "POST_EXEC:" || program_of_queue.empty()) continue;
    program_of_queue.back().second = words[1];
    for (const std::string& word : words) {
      if (word.ends_with(kHook)) program_of_queue.back().second = word;
    }
  }
  std::vector<v1::Diagnosis> found;
  found.reserve(program_of_queue.size());
  for (const auto& [queue, program] : program_of_queue) {
    found.push_back(CheckHook("POST_EXEC of " + queue, program, kHook,
                              "Add POST_EXEC = " + HookPath(kHook) +
                                  " to the queue in lsb.queues, and run 'badmin reconfig'."));
  }
  return found;
}

std::vector<v1::Diagnosis> LsfScheduler::DiagnoseNode(const std::string& /*host*/) const {
  // The answer that there is no such job is as good as any other.
  const absl::Status status = Bjobs({"999999"}).status();
  if (status.ok()) return {};
  return {DaemonCannotAsk(status,
                          "Make bjobs and bparams work for root on that node, and put LSF_ENVDIR "
                          "and LSF_BINDIR in /etc/jobtop/environment.")};
}

}  // namespace jobtop

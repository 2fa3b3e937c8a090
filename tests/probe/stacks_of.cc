// stacks_of UID PID...: prints the stacks that jobtopd would take of these processes, as JSON.
#include <iostream>
#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "daemon/stacks/take_stacks.h"

namespace jobtop {
namespace {

nlohmann::json JsonOf(const v1::StackGroup& group) {
  nlohmann::json json = {{"count", group.count()},
                         {"pid", group.pid()},
                         {"main_threads", group.main_threads()},
                         {"running", group.running()},
                         {"blocked", group.blocked()}};
  if (!group.problem().empty()) json["problem"] = group.problem();
  for (const v1::Frame& frame : group.frames()) {
    nlohmann::json& entry = json["frames"].emplace_back();
    entry = {{"function", frame.function()}, {"module", frame.module()}};
    if (frame.has_line()) entry.update({{"file", frame.file()}, {"line", frame.line()}});
  }
  return json;
}

}  // namespace
}  // namespace jobtop

int main(int argc, char** argv) {
  const std::span<char*> words(argv, argc);
  jobtop::PartRecord record;
  record.part.set_uid(std::stoul(words[1]));
  std::vector<jobtop::v1::Process>& processes = record.processes.emplace();
  for (const char* pid : words.subspan(2)) processes.emplace_back().set_pid(std::stoul(pid));
  const absl::StatusOr<jobtop::TakenStacks> taken = jobtop::TakeStacks(record);
  if (!taken.ok()) {
    std::cerr << taken.status().message() << '\n';
    return 1;
  }
  nlohmann::json json = {{"groups", nlohmann::json::array()},
                         {"fingerprints", taken->fingerprints}};
  for (const auto& group : taken->stacks.groups()) json["groups"].push_back(jobtop::JsonOf(group));
  std::cout << json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
}

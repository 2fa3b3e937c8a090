#include "daemon/records/viewing.h"

#include <algorithm>

namespace jobtop {
namespace {

std::optional<Screenful> ScreenfulOf(const v1::ProcessQuery& query) {
  if (!query.filter().empty() || !query.step().empty() || !query.fold_key().empty() ||
      query.has_pid() || query.tree() || query.threads() || query.open_files())
    return std::nullopt;
  if (query.fold_members() > 0) return Screenful{.slowest_of_fold = query.fold_members()};
  const bool is_by_cpu =
      query.sort() == v1::PROCESS_SORT_UNSPECIFIED || query.sort() == v1::PROCESS_SORT_CPU;
  if (!is_by_cpu || query.reverse() || query.limit() == 0) return std::nullopt;
  return Screenful{.busiest = query.limit()};
}

}  // namespace

void Viewing::Add(const Viewing& other) {
  if (other.processes && (!processes || !other.screenful)) {
    screenful = other.screenful;
  } else if (screenful && other.screenful) {
    screenful->busiest = std::max(screenful->busiest, other.screenful->busiest);
    screenful->slowest_of_fold =
        std::max(screenful->slowest_of_fold, other.screenful->slowest_of_fold);
  }
  processes = processes || other.processes;
  command_lines = command_lines || other.command_lines;
  census = census || other.census;
  all_threads = all_threads || other.all_threads;
  threads_of.insert(other.threads_of.begin(), other.threads_of.end());
}

Viewing ViewingFor(const v1::ProcessQuery* query) {
  if (query == nullptr) return {};
  Viewing viewing{.processes = true,
                  .screenful = ScreenfulOf(*query),
                  .command_lines = true,
                  .census = query->census()};
  if (query->threads() && query->has_pid())
    viewing.threads_of.insert(static_cast<pid_t>(query->pid()));
  viewing.all_threads = query->threads() && !query->has_pid();
  return viewing;
}

}  // namespace jobtop

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectors/procfs/thread_reader.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

struct RankRead;
struct ThreadsRead;

struct SeenThread {
  ThreadState state;
  std::optional<double> cpu_percent;
  bool busy = false;  // The thread was running or runnable in this pass and the one before.
};

// What Inspector has found out about one process.
struct Inspection {
  std::shared_ptr<RankRead> rank_read;
  std::optional<v1::Rank> rank;
  int rank_tries_left = 3;  // The environment is empty for a moment during exec.

  std::shared_ptr<ThreadsRead> threads_read;
  std::vector<SeenThread>
      threads;  // In order of id. Only the running threads are here, unless has_all_threads is set.
  bool has_all_threads = false;
  std::optional<double> threads_uptime;     // When the threads were read.
  std::optional<std::string> wait_channel;  // Empty if the process has run since this was read.
};

}  // namespace jobtop

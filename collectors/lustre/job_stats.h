// Parses Lustre's job_stats, in the forms of 2.3 to 2.16 and as reformatted by sites.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace jobtop {

// The operations of metadata targets. Kinds of rename are left out, since "rename" counts them too.
// Storage targets also count the operations from "getattr" on, which therefore must come last.
inline constexpr auto kMetadataOperations = std::to_array<absl::string_view>(
    {"open", "close", "mknod", "link", "unlink", "mkdir", "rmdir", "rename", "getxattr", "setxattr",
     "migrate", "getattr", "setattr", "statfs", "sync"});

struct TransferCounters {
  uint64_t requests = 0;
  uint64_t bytes = 0;
  uint64_t least_bytes = UINT64_MAX;
  uint64_t most_bytes = 0;
};

struct LustreCounters {
  TransferCounters reads;
  TransferCounters writes;
  std::array<uint64_t, kMetadataOperations.size()> operations{};

  void Add(const LustreCounters& other);

  // Whether a counter has fallen, as after a reset.
  bool FellFrom(const LustreCounters& earlier) const;
};

// What one target counted under one id.
struct JobStatsEntry {
  std::string id;  // Free text.
  std::string target;
  bool is_metadata = false;
  std::string start_time;  // Empty before 2.15.
  LustreCounters counters;
};

// Takes the text line by line, and calls a handler as each entry ends.
class JobStatsParser {
 public:
  struct Handlers {
    std::function<void(const JobStatsEntry&)> entry;
    // This gets each entry that is left out because of a damaged line.
    std::function<void(const JobStatsEntry&)> damage;
    std::function<void(const std::string& name)> storage_target;
  };

  // `source` names the target where the text does not.
  JobStatsParser(std::string source, Handlers handlers);

  void Add(absl::string_view line);
  void Finish() { EndEntry(); }

  bool saw_job_stats() const { return lists_ > 0 || entries_ > 0; }

 private:
  void BeginList(absl::string_view line, size_t mark);
  void BeginEntry(std::string id);
  void EndEntry();
  void AddCounter(absl::string_view line);
  bool ParseCounter(absl::string_view name, absl::string_view fields);
  void AddOtherLine(absl::string_view line);

  const std::string source_;
  const Handlers handlers_;
  JobStatsEntry entry_;
  std::optional<bool> is_metadata_list_;
  std::string heading_id_;
  std::string unfinished_;
  uint32_t counters_seen_ = 0;
  bool in_entry_ = false;
  bool was_just_named_ = false;
  bool is_damaged_ = false;
  uint64_t lists_ = 0;
  uint64_t entries_ = 0;
};

// Returns the scheduler's number in an id such as "12", "12.server", "12[3].server", "12:1000:n1"
// or "SLURM_JOB12". Returns "" for other ids, such as "cp.1000".
absl::string_view JobNumberIn(absl::string_view id);

}  // namespace jobtop

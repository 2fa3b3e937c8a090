// Writes parts and facts, and notes which jobs must then be indexed.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "daemon/archive/tables/schema.h"
#include "daemon/records/database.h"
#include "jobtop/v1/part.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A host's name without its domain, which a scheduler may add to the node's own name.
std::string ShortName(const std::string& host);

// The id under which the archive files a user's untracked work on a node. No job has such an id.
std::string UntrackedId(int64_t uid, const std::string& node);

// A part as the table has it. Making one takes most of the time of storing it, so callers do that
// outside the transaction.
struct PartRow {
  // `pusher` is the node that the part came from, and counts only if the part names none.
  static PartRow Of(v1::Part part, const std::string& pusher);

  int64_t sequence = 0;
  std::string node;
  int64_t boot = 0;
  std::string job_id;
  std::optional<int64_t> uid;
  double start_time = 0;
  double end_time = 0;
  bool is_final = false;
  std::optional<double> renewed_time;
  std::string record;
};

// A closed part replaces a checkpoint, even one that CloseSilentParts has closed. Nothing replaces
// a closed part.
inline constexpr const char* kOnPartsConflict =
    "ON CONFLICT (sequence, node, boot, cluster) DO UPDATE SET job_id = excluded.job_id, uid = "
    "excluded.uid, end_time = excluded.end_time, is_final = excluded.is_final, renewed_time = "
    "excluded.renewed_time, record = excluded.record WHERE parts.is_final = 0 AND "
    "(excluded.is_final = 1 OR parts.end_time <= excluded.end_time)";

// A period and a loss only ever grow.
inline constexpr const char* kOnPeriodsConflict =
    "ON CONFLICT (node, name, cluster, start_time) DO UPDATE SET end_time = excluded.end_time "
    "WHERE periods.end_time < excluded.end_time";
inline constexpr const char* kOnLossesConflict =
    "ON CONFLICT (store, id) DO UPDATE SET parts = excluded.parts, start_time = "
    "excluded.start_time, end_time = excluded.end_time WHERE losses.parts < excluded.parts";

absl::Status WriteParts(Database& database, ClusterId cluster,
                        const std::vector<const PartRow*>& parts);

// Closes the checkpoints that have not been renewed since `time`.
absl::Status CloseSilentParts(Database& database, double time, double now);

// Facts as the table has them.
struct FactsRow {
  static FactsRow Of(const v1::Facts& facts);

  std::string job_id;
  double start_time = 0;
  double end_time = 0;
  std::string record;
};

// Each row replaces an earlier one with the same job id and start.
absl::Status WriteFacts(Database& database, ClusterId cluster,
                        const std::vector<const FactsRow*>& facts);

// Which of two accounts of one run prevails where they differ.
enum class Prevailing { kStoredFacts, kNewFacts };

// Writes facts that may lack what the archive already has of the same run, and keeps that.
absl::Status MergeIntoFacts(Database& database, ClusterId cluster, v1::Facts facts,
                            Prevailing prevailing);

absl::Status MarkChanged(Database& database, ClusterId cluster,
                         const std::set<std::string>& job_ids, double now);

}  // namespace jobtop

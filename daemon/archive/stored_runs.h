// Reads a job's records back from the archive's database.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/records/sqlite.h"
#include "model/node_answers.h"

namespace jobtop {

// The name under which the archive keeps a node. It has no domain, because a scheduler may add one
// to the node's own name.
std::string ShortName(const std::string& host);

// Returns what each node would answer about a job, had it kept its records. `job_id` is the id that
// nodes use. With `owner`, other users' records are left out, and the result is PermissionDenied if
// all the records are theirs.
absl::StatusOr<std::vector<NodeAnswer>> LoadRecords(Sqlite& database, const std::string& job_id,
                                                    std::optional<uid_t> owner);

// Builds the finished runs of one job id, the oldest first.
absl::StatusOr<std::vector<v1::Run>> JoinRuns(Sqlite& database, const std::string& job_id);

}  // namespace jobtop

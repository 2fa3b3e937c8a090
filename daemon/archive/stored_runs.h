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

// The name under which the archive keeps a node. A scheduler may add a domain to the node's own.
std::string ShortName(const std::string& host);

// What each node would answer about one job id, as nodes know it, had it kept its records. With
// `owner`, it leaves out the records of other users, and is PermissionDenied if all are theirs.
absl::StatusOr<std::vector<NodeAnswer>> LoadRecords(Sqlite& database, const std::string& job_id,
                                                    std::optional<uid_t> owner);

// The finished runs of one job id, the oldest first.
absl::StatusOr<std::vector<v1::Run>> JoinRuns(Sqlite& database, const std::string& job_id);

}  // namespace jobtop

// The migration of an SQLite archive from format 2. One transaction sets the old tables aside and
// makes the new ones. The rows are then moved in many small transactions, so that the migration
// needs little disk, and goes on where it was if it is killed.
#pragma once

#include "absl/status/status.h"
#include "daemon/records/database.h"

namespace jobtop {

absl::Status BeginUpgrade(Database& database);

// Does nothing unless an upgrade is unfinished. It makes its own transactions.
absl::Status FinishUpgrade(Database& database, double now);

}  // namespace jobtop

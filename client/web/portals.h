#pragma once

#include <string>

#include "accounting/files.h"
#include "client/web/job_sources.h"
#include "client/web/portal.h"
#include "gather/cluster.h"

namespace jobtop {

// The jobs of a cluster, as far as this process may see them.
Portal OwnClusterPortal(const Cluster::Shared& cluster);

// The jobs of a cluster, as far as each visitor may see them. This process must run as root or as
// the daemons' account.
Portal SiteClusterPortal(const Cluster::Shared& cluster);

// The jobs in accounting files, which are read again for each question. A pipe is first copied into
// memory. Fails if the files cannot be read.
absl::StatusOr<Portal> FilesPortal(const Cluster::Shared& cluster, AccountingFiles files);

// The command of `jobtop run`, while it runs. `cluster` has only its daemon.
Portal RunningCommandPortal(const Cluster::Shared& cluster, const RunAmender& amend);

// That command once it has ended.
Portal EndedCommandPortal(const JobReport& report);

}  // namespace jobtop

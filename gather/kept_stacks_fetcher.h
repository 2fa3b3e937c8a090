#pragma once

#include <cstddef>
#include <vector>

#include "gather/gather_runs.h"
#include "gather/job_records.h"

namespace jobtop {

// Adds their kept stacks to the runs of one gathering. Runs are gathered in clear, which is cheap
// and works with old daemons. Stacks need TLS, and few runs have any, so they come in a second
// round.
class KeptStacksFetcher {
 public:
  // The arguments must outlive the fetcher.
  KeptStacksFetcher(JobSources& sources, const JobRecords& records)
      : sources_(sources), records_(records) {}

  // Asks nobody unless one of the runs has stacks and did not end well.
  void AddTo(std::vector<v1::Run>& runs);

 private:
  JobSources& sources_;
  const JobRecords& records_;
  // Every task of a large array can time out, and its summary must not take a call for each.
  size_t runs_left_ = 100;
};

}  // namespace jobtop

#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gather/spool.h"
#include "model/report/report.h"

namespace jobtop {

// The runs of a report that can cover very many jobs. The runs are in a Spool, and each takes
// about a hundred bytes of memory.
class RunList {
 public:
  void Add(AssessedRun shown);
  void SortByDisplayId();

  size_t size() const { return entries_.size(); }
  AssessedRun Load(size_t index) const;

  // The list must outlive the reader, and must not be moved meanwhile.
  AssessedRunReader Reader() const;

  // Spool::status says what this means.
  const absl::Status& status() const { return spool_.status(); }

 private:
  struct Entry {
    std::string display_id;
    Spool::Place run;
    Spool::Place assessment;
    std::vector<Spool::Place> earlier_attempts;
    bool shares_timeline =
        false;  // The run's only node has the run's timeline, which is kept once.
  };

  Spool spool_;
  std::vector<Entry> entries_;
};

// A report whose runs are in a list of their own.
struct ListedReport {
  JobReport report;
  RunList runs;
};

}  // namespace jobtop

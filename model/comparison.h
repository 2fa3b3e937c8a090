// Says what differed between two runs of the same kind of job.
#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// One respect in which two runs can differ.
struct ComparedTopic {
  enum class Outcome { kUnknown, kAlike, kDifferent };

  std::string id;     // A name for programs, such as "io".
  std::string title;  // A name for people, such as "I/O".
  Outcome outcome = Outcome::kUnknown;
  std::string text;  // Whole sentences that say how the runs differed, if they did.
};

struct Comparison {
  std::string headline;  // A sentence on the two run times.
  std::vector<ComparedTopic> topics;
};

Comparison CompareRuns(const v1::Run& first, const v1::Run& second);

}  // namespace jobtop

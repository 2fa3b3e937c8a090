#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// A name by which a part can be asked for.
struct PartName {
  std::string text;
  bool claimed = false;  // It comes from the job's environment, so it holds only for its owner.
};
std::vector<PartName> NamesOf(const v1::Part& part);

void StripDetails(v1::Part& part);

// Which parts a caller wants, whether they are in memory or on disk.
struct PartFilter {
  // With names, the parts that have one of them and no other owner than `owner`, if that is set.
  // Without, all the jobs' parts of `owner`, or of everybody.
  absl::flat_hash_set<std::string> names;
  std::optional<uid_t> owner;
  uid_t claimant = 0;  // Whose claims are believed.
  uint64_t after_sequence = 0;
  double since_time = 0;  // Only parts that were open at some moment between these.
  double until_time = INFINITY;
  size_t limit = 10'000;  // Of stored parts: with names the latest, and without the earliest.

  bool details = false;  // Without them, parts need not have commands and a timeline.

  bool Admits(const v1::Part& part) const;
};

}  // namespace jobtop

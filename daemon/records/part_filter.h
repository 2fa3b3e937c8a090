#pragma once

#include <sys/types.h>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// A name by which a part can be asked for.
struct PartName {
  std::string text;
  // A claimed name comes from the job's environment, which its owner can forge. So it names the
  // part only for that owner.
  bool claimed = false;
};
std::vector<PartName> NamesOf(const v1::Part& part);

// Removes the commands and the timeline, which are most of a part's size.
void StripDetails(v1::Part& part);

// Which parts a caller wants, whether they are in memory or on disk.
struct PartFilter {
  // With names, the filter admits the parts that have one of them and no other owner than `owner`,
  // if that is set. Without names, it admits all parts of `owner`'s jobs, or of everybody's.
  absl::flat_hash_set<std::string> names;
  std::optional<uid_t> owner;
  uid_t claimant = 0;  // The user whose claimed names count.
  uint64_t after_sequence = 0;
  uint64_t before_sequence = UINT64_MAX;
  // A part must have been open at some moment between these two times.
  double since_time = 0;
  double until_time = INFINITY;
  // The most parts to read from disk: with names the latest, and without names the earliest.
  size_t limit = 10'000;

  bool details = false;      // If false, parts may come without commands and a timeline.
  bool kept_stacks = false;  // If false, parts may come without their kept stacks.

  bool Admits(const v1::Part& part) const;
};

}  // namespace jobtop

#include "daemon/records/part_filter.h"

#include <algorithm>

#include "model/untracked.h"

namespace jobtop {

std::vector<PartName> NamesOf(const v1::Part& part) {
  std::vector<PartName> names = {{.text = part.job_id()}};
  for (const std::string& alias : part.aliases()) names.push_back({.text = alias});
  // Outside Slurm, the ids of an array's tasks start with the array's.
  if (const size_t mark = part.job_id().find_first_of("[."); mark != std::string::npos)
    names.push_back({.text = part.job_id().substr(0, mark)});
  const std::string& claimed = part.claims().display_id();
  if (part.has_uid() && !claimed.empty()) {
    names.push_back({.text = claimed, .claimed = true});
    // An array's id stands for its tasks.
    names.push_back({.text = claimed.substr(0, claimed.find('_')), .claimed = true});
  }
  return names;
}

void StripDetails(v1::Part& part) {
  google::protobuf::RepeatedPtrField<v1::Command>().Swap(part.mutable_commands());
  google::protobuf::RepeatedPtrField<v1::Phase>().Swap(part.mutable_phases());
  part.clear_timeline();
}

bool PartFilter::Admits(const v1::Part& part) const {
  if (part.sequence() <= after_sequence || part.sequence() >= before_sequence) return false;
  if ((part.closed() && part.end_time() < since_time) || part.start_time() > until_time)
    return false;
  if (names.empty() && part.scheduler() == kUntracked) return false;
  if (owner && (part.has_uid() ? part.uid() != *owner : names.empty())) return false;
  return names.empty() || std::ranges::any_of(NamesOf(part), [&](const PartName& name) {
           return names.contains(name.text) && (!name.claimed || part.uid() == claimant);
         });
}

}  // namespace jobtop

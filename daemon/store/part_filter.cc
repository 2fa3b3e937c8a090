#include "daemon/store/part_filter.h"

#include <algorithm>

namespace jobtop {

std::vector<PartName> NamesOf(const v1::Part& part) {
  std::vector<PartName> names = {{.text = part.job_id()}};
  for (const std::string& alias : part.aliases()) names.push_back({.text = alias});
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
  part.clear_timeline();
}

bool PartFilter::Admits(const v1::Part& part) const {
  if (part.sequence() <= after_sequence) return false;
  if (owner && (part.has_uid() ? part.uid() != *owner : names.empty())) return false;
  return names.empty() || std::ranges::any_of(NamesOf(part), [&](const PartName& name) {
           return names.contains(name.text) && (!name.claimed || part.uid() == claimant);
         });
}

}  // namespace jobtop

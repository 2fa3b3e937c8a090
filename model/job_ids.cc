#include "model/job_ids.h"

#include <tuple>

namespace jobtop {

absl::string_view WholeJobId(absl::string_view id) {
  return id.substr(0, id.find_first_of("_+[."));
}

bool IsPartOfLargerJob(const v1::Facts& facts) {
  return WholeJobId(facts.display_id()) != facts.display_id();
}

bool InDisplayOrder(const v1::Facts& a, const v1::Facts& b) {
  return IsEarlierId(a.display_id(), b.display_id());
}

bool IsEarlierId(absl::string_view a, absl::string_view b) {
  // Of two numbers without leading zeros, the shorter is the smaller.
  const auto key = [](absl::string_view id) {
    return std::tuple(WholeJobId(id).size(), WholeJobId(id), id.size(), id);
  };
  return key(a) < key(b);
}

}  // namespace jobtop

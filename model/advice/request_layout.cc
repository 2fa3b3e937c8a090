#include "model/advice/request_layout.h"

#include <algorithm>
#include <cmath>

#include "common/whole_number.h"
#include "model/advice/rounding.h"
#include "model/request_forms.h"

namespace jobtop {

uint32_t ThreadsPerCore(const Evidence& evidence) {
  if (evidence.nodes.empty()) return 1;
  const double threads = evidence.Sum(&NodeUse::usable_cpus) / evidence.Sum(&NodeUse::cores);
  return std::max(WholeNumber<uint32_t>(std::round(threads)), 1U);
}

uint32_t CpusOfTask(const Evidence& evidence) {
  return FindOption(evidence.facts.request(), "ntasks-per-core") ? ThreadsPerCore(evidence) : 1;
}

uint32_t TasksPerNode(const Evidence& evidence) {
  return DivideUp(
      std::max(evidence.facts.request().tasks(), 1U),
      std::max({evidence.run.nodes_size(), static_cast<int>(evidence.nodes.size()), 1}));
}

bool MayFollowCpus(v1::MemoryForm form) {
  return form == v1::MEMORY_FORM_PER_CPU || form == v1::MEMORY_FORM_UNSPECIFIED;
}

}  // namespace jobtop

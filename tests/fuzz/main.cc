// libFuzzer's entry. $JOBTOP_FUZZ names the target; without it, all are listed.
#include <cstdlib>
#include <iostream>

#include "common/posix.h"
#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto kTarget = jobtop::FuzzTargets().find(jobtop::Environment("JOBTOP_FUZZ"));
  if (kTarget == jobtop::FuzzTargets().end()) {
    for (const auto& [name, target] : jobtop::FuzzTargets()) std::cout << name << std::endl;
    std::_Exit(0);
  }
  kTarget->second({data, size});
  return 0;
}

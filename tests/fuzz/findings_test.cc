#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.h"

namespace jobtop {
namespace {

// A target aborts if it fails. Each file is named after its target, and then the fault.
TEST(FuzzTest, EarlierFindingsPass) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(JOBTOP_FINDINGS)) {
    const std::string name = entry.path().filename();
    std::ifstream file(entry.path());
    FuzzTargets().at(name.substr(0, name.find('-')))(
        std::string(std::istreambuf_iterator<char>(file), {}));
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(FuzzTest, UnsafeTextIsCaught) { EXPECT_DEATH(DemandPlainText("\x1b[2J"), ""); }

}  // namespace
}  // namespace jobtop

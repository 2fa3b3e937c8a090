#include "collectors/cgroup/cgroup_reader.h"

#include <gtest/gtest.h>

#include <fstream>

#include "common/units.h"
#include "tests/support/on_open.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {
namespace {

TEST(CgroupReaderTest, ThePeakIsAsNewAsTheLevels) {
  const ScratchFolder root;
  std::ofstream(root.path() / "memory.peak") << 595 * kMiB;
  std::ofstream(root.path() / "memory.stat") << "anon 0\nfile " << 305 * kMiB << "\n";
  const OnOpen job(root.path() / "memory.stat",
                   [&] { std::ofstream(root.path() / "memory.peak") << 600 * kMiB; });
  CgroupReader reader({.unified = true}, *Directory::Open(root.path()));
  EXPECT_EQ(reader.ReadMemory()->charge.peak_bytes, 600 * kMiB);
}

}  // namespace
}  // namespace jobtop

#include "collectors/procfs/process_reader.h"

#include <gtest/gtest.h>

#include <fstream>

#include "tests/support/on_open.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {
namespace {

// Reads a process that has 10 faults until the reader opens its status, and then 9,600.
uint64_t FaultsReadWith(const std::string& status) {
  const ScratchFolder root;
  const std::filesystem::path process = root.path() / "7";
  std::filesystem::create_directory(process);
  const auto set_faults = [&process](int faults) {
    std::ofstream(process / "stat")
        << "7 (work) R 1 1 1 0 -1 0 " << faults << " 0 0 0 0 0 0 0 20 0 1 0 100 0 0 0\n";
  };
  set_faults(10);
  std::ofstream(process / "status") << "Uid:\t0\n" << status;
  const OnOpen job(process / "status", [&] { set_faults(9600); });
  ProcessReader reader(*ProcFs::Open(root.path()), 7, std::nullopt);
  return reader.Read({.status = true}).stat->faults;
}

TEST(ProcessReaderTest, CountsTheFaultsOfAFileThatIsMappedWhileItReads) {
  EXPECT_EQ(FaultsReadWith("RssFile:\t614400 kB\n"), 9600);
}

TEST(ProcessReaderTest, CountsTheFaultsOfASpikeThatEndsWhileItReads) {
  EXPECT_EQ(FaultsReadWith("VmHWM:\t38400 kB\nVmRSS:\t100 kB\n"), 9600);
  // Memory that is still there shows without its faults.
  EXPECT_EQ(FaultsReadWith("VmHWM:\t38400 kB\nVmRSS:\t38400 kB\n"), 10);
}

}  // namespace
}  // namespace jobtop

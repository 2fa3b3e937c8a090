#include "collectors/procfs/process_reader.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "tests/support/scratch_folder.h"

namespace jobtop {
namespace {

TEST(ProcessReaderTest, CountsTheFaultsOfAFileThatIsMappedWhileItReads) {
  const ScratchFolder root;
  const std::filesystem::path process = root.path() / "7";
  std::filesystem::create_directory(process);
  const auto set_faults = [&process](int faults) {
    std::ofstream(process / "stat")
        << "7 (work) R 1 1 1 0 -1 0 " << faults << " 0 0 0 0 0 0 0 20 0 1 0 100 0 0 0\n";
  };
  set_faults(10);
  std::ofstream(process / "status") << "Uid:\t0\nRssFile:\t614400 kB\n";
  // A lease holds the reader up as it opens status. The lease's signal is ignored by default.
  UniqueFd lease(open((process / "status").c_str(), O_RDWR | O_CLOEXEC));
  ASSERT_EQ(fcntl(lease.get(), F_SETSIG, SIGURG), 0);
  ASSERT_EQ(fcntl(lease.get(), F_SETLEASE, F_WRLCK), 0);
  const std::jthread job([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && fcntl(lease.get(), F_GETLEASE) == F_WRLCK)
      std::this_thread::yield();
    set_faults(9600);
    lease.Reset();
  });
  ProcessReader reader(*ProcFs::Open(root.path()), 7, std::nullopt);
  EXPECT_EQ(reader.Read({.status = true}).stat->faults, 9600);
}

}  // namespace
}  // namespace jobtop

#include "daemon/queries/file_lister.h"

#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <atomic>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "tests/support/messages.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {
namespace {

// Reads that block until the test ends.
struct DeadServer {
  absl::Notification revived;
  std::atomic<int> stuck_reads = 0;

  void Ask() {
    ++stuck_reads;
    revived.WaitForNotification();
  }
};

class FileListerTest : public testing::Test {
 protected:
  ~FileListerTest() override { server_->revived.Notify(); }

  // Gives process 100 a descriptor, in a copy of /proc.
  void Open(int fd, const std::string& path, int mount) {
    std::filesystem::create_directories(root_.path() / "100/fd");
    std::filesystem::create_symlink(path, root_.path() / absl::StrCat("100/fd/", fd));
    Write(absl::StrCat("fdinfo/", fd), absl::StrCat("pos:\t4096\nflags:\t0\nmnt_id:\t", mount));
    Write("status", "PPid:\t1\nUid:\t0\t0\t0\t0\nVmRSS:\t4 kB");
  }

  void Write(const std::string& name, const std::string& text) {
    const std::filesystem::path path = root_.path() / "100" / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }

  const ScratchFolder root_;
  const std::shared_ptr<DeadServer> server_ = std::make_shared<DeadServer>();
};

TEST_F(FileListerTest, StuckStatCostsOnlyTheSizesOnItsMountAndOneThread) {
  Open(3, "/lustre/a", 7);
  Open(4, "/lustre/b", 7);
  Open(5, "/home/c", 8);
  Write("task/100/syscall", absl::StrCat(SYS_read, " 0x4 0x7f00 0x1000 0x0 0x0 0x0 0x1 0x2"));
  FileLister lister(*ProcFs::Open(root_.path()), [server = server_](const ProcFs&, pid_t, int fd) {
    if (fd < 5) server->Ask();
    return 8192;
  });
  v1::OpenFiles files;
  // On a busy machine, a read that does not stick can be late too.
  for (int answers = 0, tries = 0; answers < 3 && tries < 100; ++tries) {
    auto report = FromText<v1::NodeReport>("parts { processes { pid: 100 } }");
    lister.AddFiles({.sees_all = true}, report);
    files = report.parts(0).processes(0).open_files();
    if (files.files_size() == 3 && files.files(2).has_size_bytes()) ++answers;
  }
  ASSERT_EQ(files.files_size(), 3);
  EXPECT_EQ(files.files(1).path(), "/lustre/b");
  EXPECT_EQ(files.files(1).offset_bytes(), 4096);
  EXPECT_TRUE(files.files(1).awaited());
  EXPECT_FALSE(files.files(0).awaited() || files.files(1).has_size_bytes());
  EXPECT_EQ(files.files(2).size_bytes(), 8192);
  EXPECT_THAT(files.problem(), testing::HasSubstr("a file system does not answer"));
  EXPECT_EQ(server_->stuck_reads, 1);
}

TEST_F(FileListerTest, OneUserCannotTakeEveryThread) {
  using Guard = StallGuard<int>;
  Guard guard;
  const auto stick = [server = server_] {
    server->Ask();
    return 0;
  };
  uint64_t mount = 0;
  while (server_->stuck_reads < static_cast<int>(Guard::kMaxThreadsOfUser))
    guard.Run(1000, {{.dependency = ++mount, .perform = stick}}, 0.01);
  for (size_t i = 0; i < Guard::kMaxThreads; ++i)
    guard.Run(1000, {{.dependency = ++mount, .perform = stick}}, 0.01);
  EXPECT_EQ(guard.Run(2000, {{.perform = [] { return 5; }}}, 60).results[0], 5);
  EXPECT_EQ(server_->stuck_reads, Guard::kMaxThreadsOfUser);
}

TEST(FileWaitTest, OnlyCallsOnFilesAreWaits) {
  const auto parse = [](int call, const char* arguments) {
    return ParseFileWait(absl::StrCat(call, " ", arguments, " 0x0 0x0 0x0 0x7ffc 0x7f12\n"));
  };
  EXPECT_EQ(parse(SYS_write, "0x1 0x55 0x9"), FileWait{.fds = {1}});
  EXPECT_EQ(parse(SYS_copy_file_range, "0x3 0x0 0x4"), (FileWait{.fds = {3, 4}}));
  EXPECT_EQ(parse(SYS_openat, "0xffffff9c 0x55 0x0"), FileWait{.path_address = 0x55});
  EXPECT_EQ(parse(SYS_statx, "0x6 0x55 0x0"), (FileWait{.path_address = 0x55, .folder_fd = 6}));
  EXPECT_EQ(parse(SYS_futex, "0x3 0x0 0x0"), std::nullopt);
  for (const char* text : {"running", "-1 0x7ffc 0x7f12", "", "0 0x3"})
    EXPECT_EQ(ParseFileWait(text), std::nullopt) << text;
}

TEST(OffsetRatesTest, RateIsARecentMeanAndStartsAnewWhenTheFileDoes) {
  OffsetRates rates;
  const auto rate = [&rates](double uptime, uint64_t offset, const char* path = "/a") {
    auto process = FromText<v1::Process>(absl::StrCat("pid: 1 open_files { files { fd: 3 path: '",
                                                      path, "' offset_bytes: ", offset, " } }"));
    return rates.Observe(uptime, process) ? process.open_files().files(0).bytes_per_second() : -1;
  };
  EXPECT_EQ(rate(100, 0), -1);
  EXPECT_EQ(rate(102, 800), 400);
  EXPECT_EQ(rate(104, 800), 200);
  for (int uptime = 106; uptime < 120; uptime += 2) EXPECT_GT(rate(uptime, 800), 0);
  EXPECT_EQ(rate(120, 800), 0);
  EXPECT_EQ(rate(122, 10), -1) << "the file was rewound";
  EXPECT_EQ(rate(124, 9000, "/b"), -1) << "the descriptor was reused";
  EXPECT_EQ(rate(200, 9000), -1) << "nobody has looked for long";
}

}  // namespace
}  // namespace jobtop

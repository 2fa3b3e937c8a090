#include "client/screen/file_listing.h"

#include <gmock/gmock.h>

#include "client/screen/layout.h"
#include "tests/client/pretend_job.h"

namespace jobtop {
namespace {

class FileListingTest : public testing::Test {
 protected:
  // Opens the files of the first rank, which is the row below the fold.
  void OpenFiles(const std::string& files) {
    if (!files.empty())
      *job_.nodes[0].processes[0].mutable_open_files() = FromText<v1::OpenFiles>(files);
    job_.Type("jl");
  }

  std::string Text() const { return PlainText(job_.Show(80, 24).lines); }

  PretendJob job_{1, 4};
};

TEST_F(FileListingTest, ShowsProgressOnlyWhereItMeansSomething) {
  OpenFiles(R"(
      files { fd: 0 path: 'pipe:[9]' readable: true awaited: true }
      files { fd: 3 path: '/db/mapped' readable: true offset_bytes: 0 size_bytes: 4096
              bytes_per_second: 0 }
      files { fd: 4 path: '/scratch/a-very-long-name-of-a-project/2026/reads\033.fq' readable: true
              offset_bytes: 1073741824 size_bytes: 4294967296 bytes_per_second: 1048576
              awaited: true }
      files { fd: 5 path: '/out' writable: true offset_bytes: 2048 size_bytes: 2048
              bytes_per_second: 100 }
      omitted: 7)");
  EXPECT_THAT(Text(), testing::HasSubstr(R"(Open files of solver (100 on n1)
Waiting for ...h/a-very-long-name-of-a-project/2026/reads\x1b.fq, and for 1 more
7 more descriptors are not listed.
pread, pwrite and mmap do not move an offset, so they show no progress here.
   FD MODE OFFSET  SIZE DONE    RATE    LEFT FILE
    4 r      1.0G  4.0G  25%  1.0M/s ~51 min ...e-of-a-project/2026/reads\x1b.fq
    5 w      2.0K  2.0K       100B/s         /out
    3 r         0  4.0K            0         /db/mapped
    0 r                                      pipe:[9]
)"));
}

TEST_F(FileListingTest, AsksOnlyThatNodeAndOnlyWhileThePageIsOpen) {
  OpenFiles("omitted: 0");
  const ProcessRequest request = ProcessRequestOf(job_.state, 24);
  EXPECT_EQ(request.node, "n1");
  EXPECT_TRUE(request.query.open_files() && request.query.pid() == 100);
  EXPECT_THAT(Text(), testing::HasSubstr("The process has no open files."));
  job_.Type("l");
  EXPECT_FALSE(ProcessRequestOf(job_.state, 24).query.open_files());
}

TEST_F(FileListingTest, SaysWhyThereIsNoList) {
  OpenFiles("");
  EXPECT_THAT(Text(), testing::HasSubstr("If it runs release 0.1, it cannot."));
  job_.nodes[0].processes[0].mutable_open_files()->set_problem("they are private");
  EXPECT_THAT(Text(), testing::HasSubstr("They are private."));
  job_.nodes[0].processes.erase(job_.nodes[0].processes.begin());
  EXPECT_THAT(Text(), testing::HasSubstr("The process has ended."));
}

TEST_F(FileListingTest, FoldedRowHasNoFilesOfItsOwn) {
  job_.Type("l");
  EXPECT_THAT(Text(), testing::HasSubstr("Select one of them"));
}

}  // namespace
}  // namespace jobtop

// How processes outside job cgroups are grouped, on a hand-made /proc with a clock that the test
// moves.

#include "daemon/sampling/discovery/process_finder.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "model/untracked.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A scheduler whose daemon is "launcher", and names a job in the variable JOB or in a cgroup "job".
class LauncherLayout final : public JobLayout {
 public:
  std::string scheduler() const override { return "test"; }
  std::optional<JobName> MatchJob(const std::vector<absl::string_view>& path) const override {
    return path.back() == "job" ? std::optional(JobName{.job_id = "1"}) : std::nullopt;
  }
  Place PlaceOf(const std::vector<absl::string_view>& /*path*/) const override { return {}; }
  bool IsHelper(const Place& /*place*/, absl::string_view /*name*/, uid_t /*uid*/) const override {
    return false;
  }
  std::optional<v1::Claims> ClaimsIn(absl::string_view /*environment*/) const override {
    return std::nullopt;
  }
  bool IsLauncher(absl::string_view program) const override { return program == "launcher"; }
  std::string SpoolOf(absl::string_view /*program*/) const override { return "spool"; }
  std::optional<Launched> Identify(const Launch& launch) const override {
    const std::optional<absl::string_view> id = FindVariable(launch.environment, "JOB");
    if (!id) return std::nullopt;
    return Launched{.job_id = std::string(*id),
                    .place = {.role = v1::ROLE_LEADER},
                    .marker = std::string(FindVariable(launch.environment, "MARKER").value_or(""))};
  }
};

class ProcessFinderTest : public testing::Test {
 protected:
  // These are above the kernel's largest pid, so no real process is ever watched.
  static constexpr pid_t kLauncher = 5'000'000;
  static constexpr pid_t kFirst = 5'000'001;
  static constexpr pid_t kSecond = 5'000'002;
  static constexpr pid_t kThird = 5'000'003;

  struct Process {
    pid_t parent = 1;
    uid_t uid = 1000;
    pid_t session = 0;  // 0 makes the process the leader of its own.
    std::string environment;
    std::string cgroup = "/";
    bool is_exiting = false;
  };

  ProcessFinderTest() {
    Set(kLauncher, {.uid = 0});
    std::filesystem::create_symlink("/usr/sbin/launcher", FolderOf(kLauncher) / "exe");
    std::filesystem::create_directories(FolderOf(kLauncher) / "cwd/spool");
  }

  std::filesystem::path FolderOf(pid_t pid) const { return proc_.path() / std::to_string(pid); }

  void Set(pid_t pid, const Process& process) {
    const std::filesystem::path folder = FolderOf(pid);
    std::filesystem::create_directory(folder);
    std::ofstream(folder / "status")
        << absl::StrFormat("PPid:\t%d\nUid:\t%d\t0\t0\t0\nNSsid:\t%d\n", process.parent,
                           process.uid, process.session == 0 ? pid : process.session)
        << (process.is_exiting ? "" : "VmRSS:\t1024 kB\n");
    std::ofstream(folder / "environ") << process.environment;
    std::ofstream(folder / "cgroup") << "0::" << process.cgroup << '\n';
  }

  void End(pid_t pid) { std::filesystem::remove_all(FolderOf(pid)); }

  std::vector<FoundJob> TickAfter(double seconds) {
    clock_.Advance(seconds);
    return finder_.FindNewJobs(clock_.Uptime(), /*is_tick=*/true);
  }

  // Starts job 7, whose script is kFirst.
  FoundJob StartJob() {
    EXPECT_THAT(TickAfter(0), IsEmpty());
    Set(kFirst, {.parent = kLauncher, .environment = "JOB=7"});
    return TickAfter(2).at(0);
  }

  static std::vector<pid_t> PidsOf(const FoundJob& job) {
    std::vector<pid_t> pids;
    for (const ProcessGroup& group : job.scope->ListGroups()) {
      if (!group.has_moved) pids.insert(pids.end(), group.pids.begin(), group.pids.end());
    }
    return pids;
  }

  const ScratchFolder proc_;
  const LauncherLayout layout_;
  FakeClock clock_;
  Events events_;
  ProcessFinder finder_{*ProcFs::Open(proc_.path()), {&layout_}, proc_.path(), events_, clock_};
};

TEST_F(ProcessFinderTest, LaunchersChildStartsAJobThatItsDescendantsJoin) {
  const FoundJob job = StartJob();
  EXPECT_EQ(job.name.job_id, "7");
  EXPECT_EQ(job.name.uid, 1000);
  EXPECT_TRUE(job.start_seen);
  Set(kThird, {.parent = kFirst});
  Set(kSecond, {.parent = kThird});  // Pids have wrapped around.
  EXPECT_THAT(TickAfter(2), IsEmpty());
  EXPECT_THAT(PidsOf(job), ElementsAre(kFirst, kSecond, kThird));
}

TEST_F(ProcessFinderTest, JobFromBeforeTheFirstScanHasAnUnseenStart) {
  Set(kFirst, {.parent = kLauncher, .environment = "JOB=7"});
  EXPECT_FALSE(TickAfter(0).at(0).start_seen);
}

TEST_F(ProcessFinderTest, OrphanJoinsTheJobWhoseSessionItIsIn) {
  const FoundJob job = StartJob();
  Set(kSecond, {.parent = 1, .session = kFirst});
  EXPECT_THAT(TickAfter(2), IsEmpty());
  EXPECT_THAT(PidsOf(job), ElementsAre(kFirst, kSecond));
}

TEST_F(ProcessFinderTest, JobEndsWithTheProcessThatWasLaunched) {
  const FoundJob job = StartJob();
  Set(kSecond, {.parent = kFirst});
  TickAfter(2);
  EXPECT_FALSE(job.scope->ended());
  End(kFirst);
  EXPECT_THAT(TickAfter(2), IsEmpty());
  EXPECT_TRUE(job.scope->ended());
}

TEST_F(ProcessFinderTest, VariableAloneMakesNoJob) {
  const FoundJob job = StartJob();
  Set(kSecond, {.environment = "JOB=7"});
  EXPECT_EQ(TickAfter(2).at(0).name.job_id, kUntracked);
  EXPECT_THAT(PidsOf(job), ElementsAre(kFirst));
}

TEST_F(ProcessFinderTest, LaunchersChildHasTenSecondsToShowItsJob) {
  Set(kFirst, {.parent = kLauncher});
  Set(kSecond, {.parent = kLauncher});
  EXPECT_THAT(TickAfter(0), IsEmpty());
  Set(kFirst, {.parent = kLauncher, .environment = "JOB=7"});
  const std::vector<FoundJob> in_time = TickAfter(9.5);
  ASSERT_EQ(in_time.size(), 1);
  EXPECT_EQ(in_time[0].name.job_id, "7");
  Set(kSecond, {.parent = kLauncher, .environment = "JOB=8"});
  EXPECT_EQ(TickAfter(1).at(0).name.job_id, kUntracked);
}

TEST_F(ProcessFinderTest, RootsProcessHasOneSecondToBecomeAUsers) {
  Set(kFirst, {.uid = 0});
  Set(kSecond, {.uid = 0});
  EXPECT_THAT(TickAfter(0), IsEmpty());
  EXPECT_THAT(TickAfter(0.5), IsEmpty());
  Set(kFirst, {.uid = 1000});
  const FoundJob untracked = TickAfter(0.5).at(0);
  Set(kSecond, {.uid = 1000});
  EXPECT_THAT(TickAfter(0.5), IsEmpty());
  EXPECT_THAT(PidsOf(untracked), ElementsAre(kFirst));
}

TEST_F(ProcessFinderTest, UsersUntrackedProcessesOfTenSecondsAreCountedTogether) {
  TickAfter(0);
  Set(kFirst, {});
  const FoundJob earlier = TickAfter(2).at(0);
  Set(kSecond, {});
  EXPECT_THAT(TickAfter(9), IsEmpty());
  Set(kThird, {});
  const FoundJob later = TickAfter(2).at(0);
  EXPECT_THAT(PidsOf(earlier), ElementsAre(kFirst, kSecond));
  EXPECT_THAT(PidsOf(later), ElementsAre(kThird));
}

TEST_F(ProcessFinderTest, SystemAccountsAndProcessesInJobCgroupsAreLeftAlone) {
  Set(kFirst, {.uid = 33});
  Set(kSecond, {.cgroup = "/job/step"});
  Set(kThird, {.parent = kSecond});
  EXPECT_THAT(TickAfter(0), IsEmpty());
}

// Its whole life's CPU time would count against the owner's next job on the node.
TEST_F(ProcessFinderTest, ProcessThatIsFirstSeenWhileItExitsIsNotUntracked) {
  TickAfter(0);
  Set(kFirst, {.is_exiting = true});
  EXPECT_THAT(TickAfter(2), IsEmpty());
  Set(kSecond, {});
  EXPECT_THAT(PidsOf(TickAfter(2).at(0)), ElementsAre(kSecond));
}

// The process is this one, because only a process whose CPU clock has moved is checked again.
TEST_F(ProcessFinderTest, UntrackedProcessLeavesWhenAJobsCgroupAdoptsIt) {
  Set(getpid(), {.parent = kLauncher - 1});
  const FoundJob untracked = TickAfter(0).at(0);
  EXPECT_THAT(PidsOf(untracked), ElementsAre(getpid()));
  Set(getpid(), {.parent = kLauncher - 1, .cgroup = "/job"});
  const std::vector<ProcessGroup> groups = untracked.scope->ListGroups();
  ASSERT_EQ(groups.size(), 1);
  EXPECT_TRUE(groups[0].has_moved);
  EXPECT_THAT(groups[0].pids, ElementsAre(getpid()));
}

TEST_F(ProcessFinderTest, ChangeInTheSpoolBringsEverRarerScansBetweenTicks) {
  TickAfter(0);
  EXPECT_TRUE(std::isinf(finder_.due_uptime()));
  const double start = clock_.Uptime();
  std::ofstream(FolderOf(kLauncher) / "cwd/spool/7") << '\n';
  events_.Dispatch();
  EXPECT_DOUBLE_EQ(finder_.due_uptime(), start + 0.005);

  std::vector<FoundJob> found;
  int scans = 0;
  for (; scans < 100 && std::isfinite(finder_.due_uptime()); ++scans) {
    if (scans == 5) Set(kFirst, {.parent = kLauncher, .environment = "JOB=7"});
    clock_.Advance(finder_.due_uptime() - clock_.Uptime() + 1e-6);
    for (const FoundJob& job : finder_.FindNewJobs(clock_.Uptime(), /*is_tick=*/false))
      found.push_back(job);
    EXPECT_EQ(found.size(), scans < 5 ? 0 : 1);
  }
  EXPECT_EQ(scans, 13);
  EXPECT_LT(clock_.Uptime() - start, 2);
}

TEST_F(ProcessFinderTest, ScansBetweenTicksOnlyForACaller) {
  TickAfter(0);
  Set(kFirst, {});
  clock_.Advance(1);
  EXPECT_THAT(finder_.FindNewJobs(clock_.Uptime(), /*is_tick=*/false), IsEmpty());
  finder_.ScanAtNextCall();
  EXPECT_EQ(finder_.FindNewJobs(clock_.Uptime(), /*is_tick=*/false).size(), 1);
}

// A FUSE mount whose server never answers stands for a dead NFS server.
class DeadSpoolTest : public ProcessFinderTest {
 protected:
  // Runs `work` while every access to the spool blocks. Returns whether it finished by itself, or
  // nothing if the mount is not allowed.
  std::optional<bool> FinishesWhileSpoolHangs(const std::function<void()>& work) {
    UniqueFd server(open("/dev/fuse", O_RDWR | O_CLOEXEC));
    const std::string options =
        absl::StrCat("fd=", server.get(), ",rootmode=40000,user_id=0,group_id=0");
    std::future<bool> mounted = std::async(std::launch::async, [&] {
      // Only this thread, and those that it starts, see the mount.
      if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0 ||
          mount("dead", spool_.parent_path().c_str(), "fuse", 0, options.c_str()) != 0)
        return false;
      work();
      return true;
    });
    const bool finished =
        mounted.wait_for(absl::ToChronoSeconds(kTestPatience)) == std::future_status::ready;
    server = UniqueFd();  // This fails every access that is waiting.
    return mounted.get() ? std::optional(finished) : std::nullopt;
  }

  const std::filesystem::path spool_ = FolderOf(kLauncher) / "cwd/spool";
};

TEST_F(DeadSpoolTest, JobsAreStillFoundAndFollowed) {
  const std::optional<bool> finished = FinishesWhileSpoolHangs([this] {
    EXPECT_THAT(TickAfter(0), IsEmpty());
    const std::string environment = absl::StrFormat("JOB=7%cMARKER=%s/7", '\0', spool_.string());
    Set(kFirst, {.parent = kLauncher, .environment = environment});
    Set(kSecond, {.parent = kFirst});
    const FoundJob job = TickAfter(2).at(0);
    End(kFirst);
    TickAfter(2);
    EXPECT_FALSE(job.scope->ended()) << "Only the marker could tell that.";
    Set(kThird, {.parent = kLauncher, .environment = "JOB=8"});
    EXPECT_EQ(TickAfter(2).at(0).name.job_id, "8");
    End(kSecond);
    TickAfter(2);
    EXPECT_TRUE(job.scope->ended());
  });
  if (!finished) GTEST_SKIP() << "this needs root and /dev/fuse";
  EXPECT_EQ(finished, true);
}

TEST_F(ProcessFinderTest, JobOutlastsItsScriptOnlyWhileItsMarkerExists) {
  const std::string marker = FolderOf(kLauncher) / "cwd/spool/7";
  std::ofstream(marker) << '\n';
  Set(kFirst,
      {.parent = kLauncher, .environment = absl::StrFormat("JOB=7%cMARKER=%s", '\0', marker)});
  Set(kSecond, {.parent = kFirst});
  const FoundJob job = TickAfter(0).at(0);
  End(kFirst);
  TickAfter(2);
  EXPECT_FALSE(job.scope->ended());
  std::filesystem::remove(marker);
  TickAfter(2);
  EXPECT_TRUE(job.scope->ended());
}

}  // namespace
}  // namespace jobtop

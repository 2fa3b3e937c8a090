// What the sampler records of a job's phases, and of its processes at an OOM kill.
#include <gmock/gmock.h>

#include <csignal>
#include <map>

#include "absl/strings/str_join.h"
#include "common/units.h"
#include "daemon/archive/public_text.h"
#include "daemon/records/packing.h"
#include "daemon/sampling/processes/oom_witness.h"
#include "tests/support/fake_node.h"

namespace jobtop {
namespace {

// A job whose script, 100, starts and ends commands at any moment between ticks.
class ScriptedJobTest : public testing::Test {
 protected:
  explicit ScriptedJobTest(bool exit_records = true)
      : node_({.exit_records = exit_records, .store = true}) {
    processes_[100] = {.name = "bash"};
    Write();
    node_.ServeEvents();
  }

  void Start(pid_t pid, const std::string& name, uint64_t mib) {
    processes_[pid] = {
        .parent = 100, .name = name, .start_ticks = static_cast<int>(node_.uptime() * 100)};
    node_.task_events().births.push_back(
        {.thread = pid, .process = pid, .parent = 100, .uptime = node_.uptime()});
    Grow(pid, mib);
  }

  void Grow(pid_t pid, uint64_t mib) {
    processes_[pid].faults = mib << 8U;
    processes_[pid].anonymous_kib = processes_[pid].high_water_kib = mib << 10U;
  }

  void End(pid_t pid, uint32_t wait_status = 0) {
    const FakeNode::Process process = processes_.extract(pid).mapped();
    node_.Remove(absl::StrCat("proc/", pid));
    node_.task_events().exits.push_back(
        {.thread = pid,
         .parent = 100,
         .name = process.name,
         .lifetime_seconds = node_.uptime() - process.start_ticks / 100.0,
         .cpu_seconds = process.cpu_ticks / 100.0,
         .faults = process.faults,
         .high_water_bytes = process.high_water_kib * kKiB,
         .wait_status = wait_status,
         .process = pid,
         .ends_process = true});
  }

  void KillForMemory(pid_t pid) {
    node_.Write(job_ + "/memory.events", "oom 1\noom_kill 1");
    End(pid, SIGKILL);
  }

  // Lets a multiple of half a second pass, in which each of `busy` uses one CPU.
  void Pass(double seconds, const std::vector<pid_t>& busy = {}) {
    for (int step = 0; step < 2 * seconds; ++step) {
      node_.Pass(0.5);
      for (const pid_t pid : busy) processes_[pid].cpu_ticks += 50;
      microseconds_ += 500'000 * busy.size();
      if (++steps_ % 4 != 0) continue;
      Write();
      node_.sampler().Tick();
    }
  }

  void RunCommand(pid_t pid, const std::string& name, double seconds, uint64_t mib) {
    Start(pid, name, mib);
    Pass(seconds, {pid});
    End(pid);
  }

  std::vector<std::string> PhaseTexts() const {
    const v1::Part part = node_.OnlyPart();
    std::vector<std::string> texts;
    for (const v1::Phase& phase : part.phases()) {
      texts.push_back(absl::StrCat(phase.start_time() - part.start_time(), " ", phase.cpu_command(),
                                   " ", phase.command_cpu_seconds(), " s, ", phase.memory_command(),
                                   " ", phase.command_memory_bytes() / kMiB));
    }
    return texts;
  }

  std::string LargestText() const {
    const v1::OomKill kill = node_.OnlyPart().first_oom_kill();
    std::vector<std::string> texts;
    for (const auto* list : {&kill.largest_processes(), &kill.other_processes()}) {
      for (const v1::ProcessMemory& process : *list) {
        texts.push_back(absl::StrCat(process.count() > 0 ? absl::StrCat(process.count(), "x") : "",
                                     process.name(), " ", process.memory_bytes() / kMiB,
                                     process.killed() ? "!" : ""));
      }
    }
    return absl::StrJoin(texts, ", ");
  }

  void Write() {
    std::vector<pid_t> pids;
    uint64_t kib = 0;
    for (const auto& [pid, process] : processes_) {
      node_.Set(pid, process);
      pids.push_back(pid);
      kib += process.anonymous_kib;
    }
    node_.Write(job_ + "/step_0/user/cgroup.procs", absl::StrJoin(pids, "\n"));
    node_.Write(job_ + "/cpu.stat", absl::StrCat("usage_usec ", microseconds_));
    node_.Write(job_ + "/memory.stat", absl::StrCat("anon ", kib * kKiB, "\nfile 0"));
  }

  const std::string job_ = "cgroup/system.slice/slurmstepd.scope/job_7";
  FakeNode node_;
  std::map<pid_t, FakeNode::Process> processes_;
  uint64_t microseconds_ = 0;
  int steps_ = 0;
};

TEST_F(ScriptedJobTest, PhasesChangeBetweenTicksAndKeepTheirOwnMemory) {
  RunCommand(101, "bwa", 11, 500);
  RunCommand(102, "gatk", 12.5, 900);
  RunCommand(103, "gzip", 6.5, 2);
  EXPECT_THAT(PhaseTexts(), testing::ElementsAre("0 bwa 11 s, bwa 500", "11 gatk 12.5 s, gatk 900",
                                                 "23.5 gzip 6.5 s, gzip 2"));
  v1::Part part = node_.OnlyPart();
  KeepOnlyPublicText(part);
  EXPECT_EQ(part.phases(0).SerializeAsString(), node_.OnlyPart().phases(0).SerializeAsString());
}

TEST_F(ScriptedJobTest, ChangeOfCommandRightBesideASampleLeavesEachItsMemory) {
  Start(101, "gatk", 900);
  Pass(10, {101});
  node_.Pass(0.05);
  End(101);
  RunCommand(102, "gzip", 10, 2);
  Start(103, "sort", 700);
  node_.Pass(0.05);
  Write();
  node_.sampler().Tick();
  Pass(10, {103});
  EXPECT_THAT(PhaseTexts(),
              testing::ElementsAre(testing::EndsWith("gatk 900"), testing::EndsWith("gzip 2"),
                                   testing::EndsWith("sort 700")));
}

TEST_F(ScriptedJobTest, CommandsThatNoSampleSeesMakeAPhase) {
  RunCommand(101, "solver", 10, 50);
  for (pid_t pid = 200; pid < 221; ++pid) RunCommand(pid, "convert", 0.5, 20);
  EXPECT_THAT(PhaseTexts(),
              testing::ElementsAre("0 solver 10 s, solver 50", testing::StartsWith("10 convert")));
}

TEST_F(ScriptedJobTest, PhasesSurviveARestart) {
  RunCommand(101, "bwa", 10, 500);
  Start(102, "gatk", 900);
  Pass(10, {102});
  node_.sampler().Stop();
  node_.Kill();
  node_.Start();
  Pass(10, {102});
  End(102);
  RunCommand(103, "gzip", 6, 2);
  EXPECT_THAT(PhaseTexts(), testing::ElementsAre("0 bwa 10 s, bwa 500", "10 gatk 20 s, gatk 900",
                                                 "30 gzip 6 s, gzip 2"));
}

TEST_F(ScriptedJobTest, PhasesTakeLittleRoomInTheStore) {
  const auto bytes_of_phases = [this] {
    v1::Part part = node_.OnlyPart();
    const size_t with_phases = PackPart(part).size();
    part.clear_phases();
    return with_phases - PackPart(part).size();
  };
  RunCommand(101, "solver", 20, 500);
  EXPECT_LE(bytes_of_phases(), 40);
  for (pid_t pid = 200; pid < 230; ++pid)
    RunCommand(pid, absl::StrCat("tool", pid), 2.5 + pid % 3, pid);
  EXPECT_EQ(node_.OnlyPart().phases_size(), 12);
  EXPECT_LE(bytes_of_phases(), 400);
}

TEST_F(ScriptedJobTest, VictimThatGrewBetweenSamplesIsTheLargest) {
  Start(101, "server", 60);
  Start(102, "hog", 5);
  Start(103, "earlier", 100);
  Pass(4.5);
  End(103);
  Pass(0.5);
  Grow(102, 140);
  KillForMemory(102);
  Pass(0.5);
  Start(104, "later", 130);
  Pass(10);
  EXPECT_EQ(LargestText(), "hog 140!, server 60");
  v1::Part part = node_.OnlyPart();
  KeepOnlyPublicText(part);
  EXPECT_EQ(part.first_oom_kill().largest_processes(0).name(), "hog");
}

TEST_F(ScriptedJobTest, KillThatIsCountedASampleAfterTheExitIsStillExplained) {
  Start(101, "hog", 5);
  Pass(3);
  Grow(101, 200);
  End(101, SIGKILL);
  Pass(1);
  node_.Write(job_ + "/memory.events", "oom 1\noom_kill 1");
  Pass(10);
  EXPECT_EQ(LargestText(), "hog 200!");
}

TEST_F(ScriptedJobTest, ManySmallProcessesAreAddedUpAndSurviveARestart) {
  Pass(2.5);
  for (pid_t pid = 200; pid < 240; ++pid) Start(pid, "worker", pid == 239 ? 6 : 5);
  Pass(0.5);
  KillForMemory(239);
  Pass(5);
  const std::string expected = "worker 6!, worker 5, worker 5, worker 5, worker 5, 35xworker 175";
  EXPECT_EQ(LargestText(), expected);
  node_.sampler().Stop();
  node_.Kill();
  node_.Start();
  Pass(4);
  EXPECT_EQ(LargestText(), expected);
}

class ScriptedJobWithoutExitsTest : public ScriptedJobTest {
 protected:
  ScriptedJobWithoutExitsTest() : ScriptedJobTest(/*exit_records=*/false) {}
};

TEST_F(ScriptedJobWithoutExitsTest, UnseenEndOfACommandStaysInItsPhase) {
  RunCommand(101, "bwa", 11.5, 500);
  RunCommand(102, "gzip", 8.5, 2);
  EXPECT_THAT(PhaseTexts(), testing::ElementsAre("0 bwa 10 s, bwa 500", "11.5 gzip 8.5 s, gzip 2"));
}

TEST_F(ScriptedJobWithoutExitsTest, LargestAreThoseOfTheLastSampleBeforeTheKill) {
  Start(101, "server", 60);
  Start(102, "hog", 120);
  Pass(5);
  KillForMemory(102);
  Start(104, "later", 130);
  Pass(10);
  EXPECT_EQ(LargestText(), "hog 120, server 60");
}

TEST(OomWitnessTest, AsksForAFewSamplesOnTheWayToTheLimit) {
  OomWitness witness;
  v1::Part part;
  std::vector<uint64_t> sampled;
  for (int round = 0; round < 3; ++round) {
    for (uint64_t used = 0; used <= 100; ++used) {
      if (!witness.WantsSample(used, 100)) continue;
      witness.Describe({}, sampled.emplace_back(used), 0, part);
    }
  }
  EXPECT_THAT(sampled, testing::ElementsAre(51, 62, 73, 84, 95));
  EXPECT_FALSE(OomWitness().WantsSample(kGiB, /*limit_bytes=*/0));
}

}  // namespace
}  // namespace jobtop

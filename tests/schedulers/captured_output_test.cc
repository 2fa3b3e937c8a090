// Output captured at real sites, where a copy of it is at hand.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/posix.h"
#include "common/units.h"
#include "schedulers/gridengine/ge_output.h"
#include "schedulers/gridengine/ge_records.h"
#include "schedulers/lsf/lsf_output.h"
#include "schedulers/pbs/pbs_qstat.h"

namespace jobtop {
namespace {

class CapturedOutputTest : public testing::Test {
 protected:
  using Jobs = std::vector<v1::Facts>;

  void SetUp() override {
    if (!std::filesystem::exists(Folder()))
      GTEST_SKIP() << "there are no samples in $JOBTOP_SAMPLES";
  }

  static std::filesystem::path Folder() {
    const std::string folder = Environment("JOBTOP_SAMPLES");
    return folder.empty() ? JOBTOP_DEFAULT_SAMPLES : folder;
  }

  static absl::StatusOr<Jobs> Parse(const std::string& name) {
    constexpr double kNow = 1'798'200'000;
    std::stringstream file;
    file << std::ifstream(Folder() / name).rdbuf();
    const auto has = [&name](const char* part) { return name.find(part) != std::string::npos; };
    if (has("lsf-")) return ParseBjobs(file.str(), {}, kNow);
    if (has("pbs")) return ParsePbsQstat(file.str(), kNow);
    if (has("qacct")) return ParseQacct(file.str());
    return has("_jr") || has("qstat-j") ? ParseGeDetails(file.str())
                                        : ParseGeListing(file.str(), kNow);
  }

  static Jobs JobsIn(const std::string& name) {
    const absl::StatusOr<Jobs> jobs = Parse(name);
    EXPECT_TRUE(jobs.ok()) << name << ": " << jobs.status();
    return jobs.value_or(Jobs(1));
  }

  // "id STATE host*cpus ...", for each job.
  static std::string Outline(const std::string& name) {
    return absl::StrJoin(JobsIn(name), "; ", [](std::string* out, const v1::Facts& facts) {
      absl::StrAppend(out, facts.job_id(), " ", v1::JobState_Name(facts.state()).substr(10));
      if (facts.exit_code() > 0) absl::StrAppend(out, "=", facts.exit_code());
      for (int i = 0; i < facts.hosts_size(); ++i)
        absl::StrAppend(out, " ", facts.hosts(i),
                        i < facts.host_cpus_size() ? absl::StrCat("*", facts.host_cpus(i)) : "");
    });
  }

  static auto Count(const std::string& name, v1::JobState state) {
    return std::ranges::count(JobsIn(name), state, &v1::Facts::state);
  }
};

TEST_F(CapturedOutputTest, OpenPbsInBothForms) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"f-multi", "2 RUNNING node1*3 node2*2"},
      {"f-array", "1[] PENDING"},
      {"f-queued", "4 PENDING"},
      {"f-subjob", "1[1] RUNNING node2*1"},
      {"f-subjob-queued", "1[7] PENDING"},
      {"f-daemon", "3 RUNNING node2*1"},
      {"f-plain", "0 RUNNING node1*1"},
      {"f-t-all",
       "0 RUNNING node1*1; 1[1] RUNNING node2*1; 1[3] RUNNING node2*1; 1[5] PENDING; 1[7] PENDING; "
       "2 RUNNING node1*3 node2*2; 3 RUNNING node2*1; 4 PENDING; 7 RUNNING node1*1"},
      {"x-f-deleted", "7 CANCELLED node1*1"},
      {"x-f-deleted-queued", "4 CANCELLED"},
      {"x-f-fail", "5 FAILED=3 node1*1"},
      {"x-f-multi", "2 COMPLETED node1*3 node2*2"},
      {"x-f-plain", "0 COMPLETED node1*1"},
      {"x-f-subjob", "1[1] COMPLETED node2*1"},
      {"x-f-timeout", "6 TIMEOUT node1*1"}};
  const std::string folder = "../captures/openpbs-23.06.06/qstat-";
  for (const auto& [name, outline] : cases) {
    for (const char* form : {".txt", ".json"})
      EXPECT_EQ(Outline(folder + name + form), outline) << name << form;
  }
  for (const char* name : {"f-empty", "f-unknown", "x-f-unknown", "f-finished-without-x"})
    EXPECT_EQ(Outline(folder + name + ".json"), "");
  EXPECT_EQ(Outline(folder + "f-known-and-unknown.json"), "0 RUNNING node1*1");
  EXPECT_THAT(JobsIn(folder + "f-w-multi.txt")[0].host_memory_bytes(),
              testing::ElementsAre(384 * kMiB, 256 * kMiB));
  EXPECT_EQ(JobsIn(folder + "x-f-multi.json")[0].wall_seconds(), 35);
}

TEST_F(CapturedOutputTest, OpenPbsOf2026) {
  const std::string folder = "../captures/openpbs-2026-04/qstat-";
  EXPECT_EQ(Outline(folder + "x-qdel-script.json"), "21 CANCELLED n1*1");
  EXPECT_EQ(Outline(folder + "x-oom.json"), "68 OUT_OF_MEMORY n1*1");
  EXPECT_EQ(Outline(folder + "x-rerun.json"), "22 COMPLETED n1*1");
  EXPECT_EQ(JobsIn(folder + "x-rerun.json")[0].restarts(), 1);
  EXPECT_EQ(Count(folder + "x-array.json", v1::JOB_STATE_COMPLETED), 3);
  for (const char* name : {"several-ids.txt", "several-ids-E.json"})
    EXPECT_EQ(Count(folder + name, v1::JOB_STATE_RUNNING), 3);
  EXPECT_EQ(Count(folder + "f-t-running.json", v1::JOB_STATE_RUNNING), 10);
  EXPECT_EQ(Outline(folder + "root-on-node-private.json"), "");
}

TEST_F(CapturedOutputTest, PbsAndTorqueOfOtherSites) {
  EXPECT_EQ(JobsIn("pbs-qstat/aiida-pbspro-f.txt").size(), 6);
  EXPECT_EQ(Count("pbs-qstat/aiida-pbspro-f.txt", v1::JOB_STATE_RUNNING), 2);
  EXPECT_EQ(JobsIn("pbs-qstat/aiida-pbspro-f-raw-newlines.txt").size(), 10);
  EXPECT_THAT(Outline("pbs-qstat/aiida-pbspro-f-raw-newlines.txt"),
              testing::HasSubstr("555716 RUNNING r2i4n13*24 r1i2n12*24 r1i2n11*24 r1i1n15*24"));
  EXPECT_EQ(JobsIn("pbs-qstat/pbsmonitor-2022.1-xf.json").size(), 4);
  EXPECT_GE(Count("pbs-qstat/pbsmonitor-2022.1-xf.json", v1::JOB_STATE_TIMEOUT), 1);
  EXPECT_THAT(Outline("pbs-qstat/parallelcluster-torque-x.xml"),
              testing::StartsWith("149 RUNNING ip-10-0-1-168*2"));
  EXPECT_THAT(Outline("pbs-qstat/vsc-torque-2014-f.txt"), testing::StartsWith("20025307 PENDING"));
  EXPECT_FALSE(JobsIn("pbs-qstat/firecrest-openpbs-23.06-xf.json").empty());
  // Its numbers are read, but it describes no job.
  EXPECT_THAT(
      std::string(Parse("pbs-qstat/pbsmonitor-invalid-leading-zeros.json").status().message()),
      testing::HasSubstr("job_state"));
}

TEST_F(CapturedOutputTest, GridEngine) {
  const std::string folder = "../captures/gridengine-8.1.9/";
  EXPECT_THAT(
      Outline(folder + "qstat-g-t-ext-r.xml"),
      testing::HasSubstr("10.3 RUNNING node2*1; 10.5,7 PENDING; 11.1 RUNNING node1*2 node2*2; 12.1 "
                         "RUNNING node2*1; 13.1 RUNNING node1*2; 14.1 PENDING"));
  EXPECT_EQ(JobsIn(folder + "qstat-g-t-ext-r.xml")[0].allocation().memory_bytes(), kGiB);
  for (const char* name : {"qstat-g-t.xml", "qstat.xml"})
    EXPECT_EQ(Count(folder + name, v1::JOB_STATE_RUNNING), 7);
  for (const char* name : {"qstat-g-t-empty.xml", "qstat-j-unknown.xml", "qstat-j-finished.xml"})
    EXPECT_EQ(Outline(folder + name), "");
  for (const char* name : {"daemon", "mpi", "pending", "plain", "smp"})
    EXPECT_EQ(JobsIn(folder + "qstat-j-" + name + ".xml")[0].uid(), 2001);
  EXPECT_EQ(Outline(folder + "qacct-j-mpi.txt"), "11.1 COMPLETED node1 node2");
  EXPECT_NEAR(JobsIn(folder + "qacct-j-mpi.txt")[0].accounted().cpu_seconds(), 2.810, 1e-9);
  EXPECT_EQ(JobsIn(folder + "qacct-j-array.txt").size(), 4);
  EXPECT_EQ(Outline(folder + "qacct-j-timeout.txt"), "16.1 TIMEOUT node1*1");
  EXPECT_EQ(Outline(folder + "qacct-j-fail.txt"), "15.1 FAILED=3 node2*1");

  EXPECT_EQ(Outline("ge-qstat/ood-qstat_jr_missing.xml"), "");
  EXPECT_EQ(JobsIn("ge-qstat/ood-qstat_jr_multislot.xml")[0].job_id(), "942195");
  EXPECT_NEAR(JobsIn("ge-qstat/ood-uge_qstat_jr.xml")[0].submit_time(), 1592928409.331, 1e-3);
  EXPECT_FALSE(JobsIn("ge-qstat/ood-qstat_jr.xml")[0].user().empty());
  EXPECT_THAT(Outline("ge-qstat/ood-qstat_r.xml"),
              testing::HasSubstr("44.1 PENDING; 88.1 RUNNING worker*1"));
  EXPECT_THAT(Outline("ge-qstat/parallelcluster-mix.xml"),
              testing::HasSubstr("73.1 SUSPENDED ip-10-0-0-52."));
  EXPECT_GE(Count("ge-qstat/gogridengine-small.xml", v1::JOB_STATE_RUNNING), 1);
}

TEST_F(CapturedOutputTest, Lsf) {
  EXPECT_EQ(Outline("lsf-bjobs/batcheuphoria-done.json"), "22005 COMPLETED exec-host*2");
  EXPECT_EQ(JobsIn("lsf-bjobs/batcheuphoria-no-lists.json")[0].time_limit_seconds(), 600);
  EXPECT_FALSE(Parse("lsf-bjobs/batcheuphoria-empty.json").ok());
  EXPECT_EQ(JobsIn("lsf-bjobs/parallelcluster-mix.json").size(), 7);
  EXPECT_EQ(Outline("lsf-bjobs/gc3pie-bjobs-l-exit127.txt"), "2073 FAILED=127 pa54.dri.edu*1");
  EXPECT_EQ(Outline("lsf-bjobs/gc3pie-bjobs-l-exit42.txt"), "132286 FAILED=42 a3010*1");
  const v1::Facts done = JobsIn("lsf-bjobs/gc3pie-bjobs-l-done.txt")[0];
  EXPECT_EQ(std::tuple(done.wall_seconds(), done.accounted().cpu_seconds(),
                       done.accounted().memory_peak_bytes(), done.time_limit_seconds(),
                       done.allocation().memory_bytes()),
            std::tuple(86.0, 2.1, 41 * kMiB, 480 * 60.0, 1000 * kMiB));
  const v1::Facts killed = JobsIn("lsf-bjobs/gc3pie-bacct-l-killed.txt")[0];
  EXPECT_EQ(std::tuple(killed.wall_seconds(), killed.accounted().cpu_seconds(), killed.state()),
            std::tuple(55.0, 0.04, v1::JOB_STATE_CANCELLED));
}

}  // namespace
}  // namespace jobtop

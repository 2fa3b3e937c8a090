// The parsers and accounting readers, on the files in fixtures/.
#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "accounting/files.h"
#include "common/units.h"
#include "schedulers/gridengine/ge_output.h"
#include "schedulers/gridengine/ge_records.h"
#include "schedulers/lsf/lsf_output.h"
#include "schedulers/pbs/pbs_hosts.h"
#include "schedulers/pbs/pbs_qstat.h"
#include "schedulers/registry/registry.h"
#include "schedulers/slurm/slurm_limits.h"
#include "schedulers/slurm/slurm_output.h"

namespace jobtop {
namespace {

class FixturesTest : public testing::Test {
 protected:
  using Jobs = std::vector<v1::Facts>;

  static constexpr double kNow = 1'799'200'000;

  static std::string PathOf(const std::string& name) { return JOBTOP_FIXTURES "/" + name; }

  static std::string Read(const std::string& name) {
    std::stringstream text;
    text << std::ifstream(PathOf(name)).rdbuf();
    return text.str();
  }

  // Returns "id STATE host*cpus ..." for each job, or the error.
  static std::string Outline(const absl::StatusOr<Jobs>& jobs) {
    if (!jobs.ok()) return jobs.status().ToString();
    return absl::StrJoin(*jobs, "; ", [](std::string* out, const v1::Facts& facts) {
      absl::StrAppend(out, facts.job_id(), " ", v1::JobState_Name(facts.state()).substr(10));
      if (facts.state() == v1::JOB_STATE_FAILED) absl::StrAppend(out, "=", facts.exit_code());
      for (int i = 0; i < facts.hosts_size(); ++i)
        absl::StrAppend(out, " ", facts.hosts(i),
                        i < facts.host_cpus_size() ? absl::StrCat("*", facts.host_cpus(i)) : "");
    });
  }

  // Returns the hosts' names in order, with "(down)" where that applies, or the error.
  static std::string Outline(const absl::StatusOr<std::vector<SchedulerHost>>& hosts) {
    if (!hosts.ok()) return hosts.status().ToString();
    std::vector<std::string> names;
    for (const SchedulerHost& host : *hosts)
      names.push_back(host.name + (host.is_up ? "" : "(down)"));
    std::ranges::sort(names);
    return absl::StrJoin(names, " ");
  }

  // Reads files as `jobtop acct` does. A reader gives each run in two forms, which must agree.
  static Jobs ReadAccountingFiles(const std::vector<std::string>& names) {
    AccountingFiles files{.strict = true};
    for (const std::string& name : names) files.paths.push_back(PathOf(name));
    Jobs jobs;
    const auto keep = [&jobs](const JobRecord& record, const std::function<v1::Facts()>& describe) {
      const v1::Facts& facts = jobs.emplace_back(describe());
      EXPECT_EQ(
          std::tuple(record.job_id, record.state, record.cpus, record.wall_seconds.value_or(0),
                     record.cpu_seconds.value_or(0), record.memory_limit_bytes),
          std::tuple(absl::string_view(facts.display_id()), facts.state(),
                     facts.allocation().cpus(), facts.wall_seconds(),
                     facts.accounted().cpu_seconds(), facts.allocation().memory_bytes()));
    };
    const auto warnings =
        ReadAccounting(files, AllAccountingFormats(), keep, [](double, uint64_t) {});
    EXPECT_TRUE(warnings.ok()) << warnings.status();
    std::ranges::stable_sort(jobs, InNumericOrder);
    return jobs;
  }
};

class SlurmFixturesTest : public FixturesTest, public testing::WithParamInterface<const char*> {
 protected:
  static std::string InFolder(const char* name) {
    return absl::StrCat("slurm-", GetParam(), "/", name);
  }

  // Puts the recorded fields in the order that jobtop asks for. A field that was not recorded is
  // empty, as it is from a release that does not know it.
  static absl::StatusOr<Jobs> ParseRecordedSqueue() {
    using Words = std::vector<std::string>;
    const Words lines = absl::StrSplit(Read(InFolder("squeue.txt")), '\n', absl::SkipEmpty());
    std::string output;
    for (size_t i = 1; i < lines.size(); ++i) {
      const Words names = absl::StrSplit(lines[0], "|~|");
      const Words values = absl::StrSplit(lines[i], "|~|");
      JobFields fields;
      for (size_t j = 0; j < names.size(); ++j) fields.Add(names[j] + ":0", values.at(j));
      for (const std::string& name : Words(absl::StrSplit(SqueueFormat(""), ',')))
        absl::StrAppend(&output, fields[name], "|~|");
      output += '\n';
    }
    return ParseSqueue(output, "|~|");
  }
};

INSTANTIATE_TEST_SUITE_P(Releases, SlurmFixturesTest, testing::Values("22.05", "26.05"));

TEST_P(SlurmFixturesTest, Jobs) {
  absl::StatusOr<Jobs> jobs = ParseRecordedSqueue();
  ASSERT_EQ(Outline(jobs),
            "1 COMPLETED n1*1; 2 FAILED=3 n1*1; 3 CANCELLED n1*1; 4 RUNNING n1 n2; 5 PENDING");
  EXPECT_EQ(jobs->back().task_count(), 4);
  v1::Facts& wide = jobs->at(3);
  EXPECT_EQ(wide.name(), "a|b");
  EXPECT_EQ(wide.output_path(), "/lab/work/slurm-4.out");
  EXPECT_EQ(wide.time_limit_seconds(), 9 * 60);
  EXPECT_EQ(wide.request().memory_form(), v1::MEMORY_FORM_PER_CPU);
  EXPECT_FALSE(wide.request().exclusive());
  ReadHostAllocations(Read(InFolder("scontrol-job.txt")), wide);
  EXPECT_THAT(wide.host_cpus(), testing::ElementsAre(2, 1));
  EXPECT_THAT(wide.host_memory_bytes(), testing::ElementsAre(400 * kMiB, 200 * kMiB));
}

TEST_P(SlurmFixturesTest, NodesAndPartition) {
  EXPECT_EQ(Outline(ParseNodeStates(Read(InFolder("sinfo.txt")))), "n1 n2");
  EXPECT_THAT(ParseNodeAddresses(Read(InFolder("scontrol-node.txt"))),
              testing::ElementsAre(testing::Pair("n2", "n2-ib")));
  const auto limits = ParseQueueLimits(Read(InFolder("scontrol-partition.txt")), "", "");
  ASSERT_TRUE(limits.ok()) << limits.status();
  EXPECT_EQ(limits->max_seconds(), 3600);
  EXPECT_FALSE(limits->whole_nodes());
}

TEST_P(SlurmFixturesTest, AccountingLeavesOutTheRunningJob) {
  const Jobs jobs = ReadAccountingFiles({InFolder("sacct.txt")});
  ASSERT_EQ(Outline(jobs), "1 COMPLETED n1*1; 2 FAILED=3 n1*1; 3 CANCELLED n1*1");
  EXPECT_NEAR(jobs[0].accounted().cpu_seconds(), 1, 0.1);
  EXPECT_EQ(jobs[0].allocation().memory_bytes(), 300 * kMiB);
  EXPECT_EQ(jobs[2].cancelled_by(), "user1");
}

TEST_F(FixturesTest, GridEngineJobsAndHosts) {
  const absl::StatusOr<Jobs> jobs = ParseGeListing(Read("gridengine/qstat.xml"), kNow);
  ASSERT_THAT(Outline(jobs), testing::AnyOf("5.1 RUNNING n1*2 n2*2; 6.1-7:2 PENDING",
                                            "5.1 RUNNING n2*2 n1*2; 6.1-7:2 PENDING"));
  EXPECT_EQ(jobs->front().allocation().memory_bytes(), 4 * kGiB);
  EXPECT_EQ(jobs->front().time_limit_seconds(), 600);
  EXPECT_EQ(jobs->back().task_count(), 4);
  const absl::StatusOr<Jobs> details = ParseGeDetails(Read("gridengine/qstat-j.xml"));
  ASSERT_TRUE(details.ok()) << details.status();
  EXPECT_EQ(details->front().uid(), 61001);
  EXPECT_EQ(details->front().work_dir(), "/lab/work");
  EXPECT_EQ(Outline(ParseGeHosts(Read("gridengine/qhost.xml"))), "n1 n2");
}

TEST_F(FixturesTest, GridEngineAccountingIsTheSameInEveryForm) {
  const Jobs jobs = ReadAccountingFiles({"gridengine/accounting"});
  ASSERT_THAT(Outline(jobs),
              testing::MatchesRegex("1.1 COMPLETED n. n.; 2.1 FAILED=3 n.\\*1; 3.1 TIMEOUT n.\\*1; "
                                    "4.1 COMPLETED n.\\*1; 4.2 COMPLETED n.\\*1"));
  // Each of the two parallel tasks used a second, and the script a little more.
  EXPECT_NEAR(jobs[0].accounted().cpu_seconds(), 2.25, 0.25);
  EXPECT_EQ(Outline(ReadAccountingFiles({"gridengine/qacct.txt"})), Outline(jobs));
  EXPECT_EQ(Outline(ParseQacct(Read("gridengine/qacct.txt"))), Outline(jobs));
}

TEST_F(FixturesTest, PbsJobsInBothForms) {
  for (const char* name : {"pbs/qstat.json", "pbs/qstat.txt"}) {
    SCOPED_TRACE(name);
    const absl::StatusOr<Jobs> jobs = ParsePbsQstat(Read(name), kNow);
    ASSERT_EQ(Outline(jobs),
              "310 RUNNING n1*4 n2*2; 311[] PENDING; 312 FAILED=3 n3*1; 313 TIMEOUT n3*1");
    EXPECT_THAT(jobs->front().host_memory_bytes(), testing::ElementsAre(4 * kGiB, 2 * kGiB));
    EXPECT_EQ(jobs->front().output_path(), "/home/ann/align.o310");
    EXPECT_EQ(jobs->at(1).reason(), "held");
  }
  EXPECT_EQ(Outline(ParsePbsNodes(Read("pbs/pbsnodes.txt"))), "n1 n2 n3(down)");
}

TEST_F(FixturesTest, PbsAccounting) {
  const Jobs jobs = ReadAccountingFiles({"pbs/accounting.log"});
  ASSERT_EQ(Outline(jobs), "310 COMPLETED n1*4 n2*2; 314 CANCELLED n3*1");
  EXPECT_EQ(jobs[0].accounted().cpu_seconds(), 5 * 3600);
  EXPECT_EQ(jobs[0].accounted().memory_peak_bytes(), 3 * kGiB);
  EXPECT_EQ(jobs[1].cancelled_by(), "bob");
}

TEST_F(FixturesTest, Torque) {
  const absl::StatusOr<Jobs> jobs = ParsePbsQstat(Read("torque/qstat.xml"), kNow);
  ASSERT_EQ(Outline(jobs), "77 RUNNING n1*2 n2*2; 78 TIMEOUT n3*1");
  EXPECT_EQ(jobs->front().allocation().memory_bytes(), 4 * kGiB);
  const Jobs ended = ReadAccountingFiles({"torque/accounting.log"});
  ASSERT_EQ(Outline(ended), "77 COMPLETED n1*2 n2*2; 78 TIMEOUT n3*1");
  EXPECT_EQ(ended[0].accounted().cpu_seconds(), 7000);
}

TEST_F(FixturesTest, LsfJobsAndHosts) {
  const absl::StatusOr<Jobs> jobs = ParseBjobs(Read("lsf/bjobs.json"), {}, kNow);
  ASSERT_EQ(Outline(jobs), "501 RUNNING n1*4 n2*2; 502[3] PENDING; 503 OUT_OF_MEMORY n3*1");
  EXPECT_EQ(jobs->front().allocation().memory_bytes(), 4 * kGiB);
  EXPECT_EQ(jobs->front().time_limit_seconds(), 7200);
  EXPECT_EQ(jobs->front().output_path(), "/home/ann/out.501");
  const absl::StatusOr<Jobs> long_form = ParseBjobs(Read("lsf/bjobs-l.txt"), {}, kNow);
  ASSERT_EQ(Outline(long_form), "505 FAILED=3 n3*2");
  const v1::Facts& job = long_form->front();
  EXPECT_EQ(job.queue(), "normal");
  EXPECT_EQ(job.wall_seconds(), 90);
  EXPECT_EQ(job.accounted().cpu_seconds(), 12.5);
  EXPECT_EQ(job.accounted().memory_peak_bytes(), 64 * kMiB);
  EXPECT_EQ(Outline(ParseBhosts(Read("lsf/bhosts.txt"))), "n1 n2 n3(down)");
}

TEST_F(FixturesTest, LsfAccounting) {
  const Jobs jobs = ReadAccountingFiles({"lsf/lsb.acct"});
  ASSERT_EQ(Outline(jobs), "501 COMPLETED n1*4 n2*2; 502[3] TIMEOUT n3*1");
  EXPECT_EQ(jobs[0].accounted().cpu_seconds(), 5 * 3600);
  EXPECT_EQ(jobs[0].accounted().memory_peak_bytes(), 3 * kGiB);
  EXPECT_EQ(jobs[0].time_limit_seconds(), 7200);
}

TEST_F(FixturesTest, FilesOfAllSchedulersCanBeReadTogetherAndTwice) {
  const std::vector<std::string> once = {"slurm-26.05/sacct.txt", "gridengine/accounting",
                                         "pbs/accounting.log", "torque/accounting.log",
                                         "lsf/lsb.acct"};
  std::vector<std::string> twice = once;
  twice.insert(twice.end(), once.begin(), once.end());
  EXPECT_EQ(ReadAccountingFiles(once).size(), 14);
  EXPECT_EQ(Outline(ReadAccountingFiles(twice)), Outline(ReadAccountingFiles(once)));
}

}  // namespace
}  // namespace jobtop

// What each scheduler tells of a job's files, of who cancelled it, and of the form of its request.
#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "schedulers/gridengine/ge_directives.h"
#include "schedulers/gridengine/ge_output.h"
#include "schedulers/gridengine/ge_records.h"
#include "schedulers/lsf/lsf_output.h"
#include "schedulers/pbs/pbs_directives.h"
#include "schedulers/pbs/pbs_facts.h"
#include "schedulers/slurm/slurm_files.h"
#include "schedulers/slurm/slurm_limits.h"
#include "schedulers/slurm/slurm_request.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

using Pairs = std::initializer_list<std::pair<const char*, const char*>>;
using testing::ElementsAre;

JobFields FieldsOf(Pairs pairs, Pairs defaults = {}) {
  JobFields fields;
  for (const Pairs each : {pairs, defaults}) {
    for (const auto& [name, value] : each) fields.Add(name, value);
  }
  return fields;
}

std::string FilesOf(const v1::Facts& facts) {
  return facts.output_path() + " " + facts.error_path();
}

TEST(SlurmFilesTest, ExpandsThePatternsOfAScriptsFiles) {
  const auto files = [](const char* display_id, const char* output, const char* error) {
    auto facts = FromText<v1::Facts>(
        "job_id: '58' user: 'ann' name: 'fold' work_dir: '/w' script_host: 'n7.hpc'");
    facts.set_display_id(display_id);
    SetSlurmFiles(output, error, facts);
    return FilesOf(facts);
  };
  EXPECT_EQ(files("58", "slurm-%j.out", ""), "/w/slurm-58.out ");
  EXPECT_EQ(files("50_3", "logs/%x-%A_%3a.out", "/tmp/%u-%N-%j%%.err"),
            "/w/logs/fold-50_003.out /tmp/ann-n7-58%.err");
  EXPECT_EQ(files("50_3", "/w/slurm-58.out", "/w/slurm-58.out"), "/w/slurm-50_3.out ");
  EXPECT_EQ(files("58", "/w/a\\%j", ""), "/w/a%j ");
  EXPECT_EQ(files("58", "%S.out", ""), " ");
}

v1::JobRequest SlurmRequestOf(uint32_t cpus, uint64_t mib, Pairs fields) {
  v1::Facts facts;
  facts.mutable_allocation()->set_cpus(cpus);
  facts.mutable_allocation()->set_memory_bytes(mib * kMiB);
  ReadRequestForms(FieldsOf(fields, {{"NumTasks", "1"}, {"Threads", "*"}}), facts);
  return facts.request();
}

TEST(SlurmRequestTest, OneThreadOfEachCoreHalvesTheCpusThatCount) {
  const v1::JobRequest request = SlurmRequestOf(
      32, 65536, {{"Threads", "1"}, {"cpus-per-task", "16"}, {"MinMemory", "4096M"}});
  EXPECT_EQ(request.usable_cpus(), 16);
  EXPECT_EQ(request.memory_form(), v1::MEMORY_FORM_PER_CPU);
  EXPECT_EQ(SlurmRequestOf(2, 4096, {{"Threads", "1"}, {"MinMemory", "4096M"}}).memory_form(),
            v1::MEMORY_FORM_UNSPECIFIED);
}

TEST(SlurmRequestTest, ReadsGpuFormsInEachReleasesSpelling) {
  for (const char* per_task : {"cpu=4,gres/gpu:a100=2", "gres:gpu:a100:2"})
    EXPECT_THAT(SlurmRequestOf(4, 0, {{"tres-per-task", per_task}}).options(),
                ElementsAre("gpus-per-task=a100:2"));
  const v1::JobRequest request = SlurmRequestOf(6, 2048,
                                                {{"tres-per-node", "gres/gpu,gres/nvme:100"},
                                                 {"mem-per-tres", "gres/gpu:2048"},
                                                 {"cpus-per-tres", "gres/gpu:6"}});
  EXPECT_THAT(request.options(), ElementsAre("gpus-per-node=1", "gres=nvme:100"));
  EXPECT_EQ(request.memory_form(), v1::MEMORY_FORM_PER_GPU);
  EXPECT_EQ(request.cpus_per_gpu(), 6);
}

TEST(SlurmLimitsTest, QosNarrowsThePartitionsLimitsAndNeverWidensThem) {
  auto limits = FromText<v1::QueueLimits>("max_seconds: 3600 max_memory_per_node_bytes: 4194304");
  NarrowToQos(
      "QOS Records\nQOS=longer(3) MaxWallPJ=1 MaxTRESPJ=cpu=1\n"
      "QOS=long(2) GrpTRES=cpu=48(8),mem=N(0) MaxWallPJ=600 MaxTRESPJ=cpu=64,mem=8 MaxTRESPN=mem=2 "
      "MaxTRESMinsPJ=cpu=10 MinTRESPJ=cpu=4,gres/gpu=1 User Limits=\n",
      "long", limits);
  EXPECT_EQ(limits.ShortDebugString(),
            "max_seconds: 3600 max_memory_per_node_bytes: 2097152 max_cpus: 48 min_cpus: 4 "
            "max_memory_bytes: 8388608 min_gpus: 1 max_cpu_seconds: 600");
}

v1::Facts EndedPbsJob(Pairs fields) {
  return PbsFacts(FieldsOf(fields, {{"id", "9.head"},
                                    {"job_state", "F"},
                                    {"stime", "1800000000"},
                                    {"exec_host", "n1/0*4"},
                                    {"Resource_List.mem", "8gb"},
                                    {"Resource_List.select", "1:ncpus=4:mem=8gb"}}),
                  0);
}

TEST(PbsRequestTest, NamesTheFilesAndWhoRanQdel) {
  const auto job = [](const char* join) {
    return EndedPbsJob({{"Output_Path", "head:/h/a.o9"},
                        {"Error_Path", "head:/h/a.e9"},
                        {"Join_Path", join},
                        {"comment", "Job run at Tue on (n1:ncpus=4) and terminated by bob@head"}});
  };
  EXPECT_EQ(FilesOf(job("n")), "/h/a.o9 /h/a.e9");
  EXPECT_EQ(FilesOf(job("eo")), "/h/a.e9 ");
  EXPECT_EQ(job("n").cancelled_by(), "bob");
}

TEST(PbsRequestTest, NoSelectIsLeftBesideOptionsThatQsubRefusesWithIt) {
  const auto change = FromText<v1::Change>("memory_per_node_bytes: 1073741824");
  const auto lines = [&change](Pairs fields) {
    return absl::StrJoin(PbsDirectives(EndedPbsJob(fields), change, change), "|");
  };
  EXPECT_EQ(lines({{"Resource_List.place", "free"}}), "#PBS -l select=1:ncpus=4:mem=1gb");
  EXPECT_EQ(lines({{"Resource_List.place", "pack"}}),
            "#PBS -l select=1:ncpus=4:mem=1gb|# and remove any -l ncpus= and -l mem=");
  EXPECT_EQ(lines({{"Resource_List.place", "pack"}, {"Submit_arguments", "-l select=1:ncpus=4"}}),
            "#PBS -l select=1:ncpus=4:mem=1gb");
  EXPECT_EQ(lines({{"Resource_List.nodes", "2:ppn=2"}, {"exec_host", "n1/0*2+n2/0*2"}}),
            "#PBS -l mem=2gb");
}

TEST(GeRequestTest, NamesTheFilesOfEachTask) {
  const auto files = [](const std::string& elements) {
    v1::Facts facts =
        ParseGeDetails(
            absl::StrCat("<detailed_job_info><djob_info><e><JB_owner>ann</JB_owner><JB_env_list>"
                         "<v><VA_variable>__SGE_PREFIX__O_HOME</VA_variable><VA_value>/h"
                         "</VA_value></v></JB_env_list>",
                         elements, "</e></djob_info></detailed_job_info>"))
            ->at(0);
    facts.MergeFrom(FromText<v1::Facts>("job_id: '7.2' name: 'fold' start_time: 1"));
    ExpandGeFiles(facts);
    return FilesOf(facts);
  };
  EXPECT_EQ(files(""), "/h/fold.o7 /h/fold.e7");
  EXPECT_EQ(files("<JB_cwd>/w</JB_cwd><JB_merge_stderr>true</JB_merge_stderr><JB_stdout_path_list>"
                  "<p><PN_path>$JOB_ID-$TASK_ID.log</PN_path></p></JB_stdout_path_list>"),
            "/w/7-2.log ");
}

v1::Facts GeJobOfEightSlots(Pairs fields) {
  return JoinGeRecords({FieldsOf(fields, {{"jobnumber", "7"},
                                          {"slots", "8"},
                                          {"granted_pe", "smp"},
                                          {"hostname", "n1"},
                                          {"start_time", "1800000000"},
                                          {"maxvmem", "3G"},
                                          {"category", "-l h_vmem=16G,mem_free=1G"}})})[0];
}

TEST(GeRequestTest, ComplexesTellWhetherMemoryIsForEachSlot) {
  const auto change = FromText<v1::Change>("memory_per_node_bytes: 4294967296");
  v1::Facts per_job = GeJobOfEightSlots({});
  v1::Facts per_slot = per_job;
  EXPECT_EQ(per_job.request().memory_form(), v1::MEMORY_FORM_UNSPECIFIED);
  for (int times = 0; times < 2; ++times) {
    ResolveGeMemoryScope("h_vmem  h_vmem  MEMORY  <=  YES  JOB  0  0\n", per_job);
    ResolveGeMemoryScope("h_vmem  h_vmem  MEMORY  <=  YES  NO   0  0\n", per_slot);
  }
  EXPECT_EQ(per_job.allocation().memory_bytes(), 16 * kGiB);
  EXPECT_THAT(GeDirectives(per_job, change, change), ElementsAre("#$ -l h_vmem=4G"));
  EXPECT_EQ(per_slot.allocation().memory_bytes(), 128 * kGiB);
  EXPECT_THAT(GeDirectives(per_slot, change, change),
              ElementsAre("#$ -l h_vmem=512M,mem_free=512M"));
}

TEST(GeRequestTest, TaskThatWasHungUpIsNotTakenForTheMaster) {
  const auto record = [](const char* host, const char* status) {
    return FieldsOf({{"hostname", host}, {"exit_status", status}}, {{"jobnumber", "7"},
                                                                    {"slots", "4"},
                                                                    {"granted_pe", "mpi"},
                                                                    {"failed", "0"},
                                                                    {"start_time", "1800000000"},
                                                                    {"end_time", "1800000006"}});
  };
  const std::vector<v1::Facts> joined = JoinGeRecords({record("n1", "0"), record("n2", "129")});
  ASSERT_EQ(joined.size(), 1);
  EXPECT_EQ(joined[0].state(), v1::JOB_STATE_COMPLETED);
  EXPECT_EQ(joined[0].script_host(), "n1");
  EXPECT_EQ(JoinGeRecords({record("n2", "129")})[0].state(), v1::JOB_STATE_ENDED);
}

TEST(GeRequestTest, RecordCanSayWhoRanQdel) {
  const v1::Facts facts =
      GeJobOfEightSlots({{"deleted_by", "bob@login"}, {"failed", "100"}, {"exit_status", "137"}});
  EXPECT_EQ(facts.state(), v1::JOB_STATE_CANCELLED);
  EXPECT_EQ(facts.cancelled_by(), "bob");
}

TEST(LsfRequestTest, NamesTheFilesAndAnOwnerWhoKilledTheJob) {
  const v1::Facts facts = LsfFacts(FieldsOf({{"JOBID", "42"},
                                             {"JOBINDEX", "3"},
                                             {"USER", "ann"},
                                             {"STAT", "EXIT"},
                                             {"EXIT_REASON", "TERM_OWNER: job killed by owner"},
                                             {"EXEC_CWD", "/w"},
                                             {"OUTPUT_FILE", "out.%J.%I"}}),
                                   {}, 0);
  EXPECT_EQ(FilesOf(facts), "/w/out.42.3 ");
  EXPECT_EQ(facts.cancelled_by(), "ann");
}

}  // namespace
}  // namespace jobtop

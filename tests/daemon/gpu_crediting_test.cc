#include "daemon/sampling/equipment/gpu_crediting.h"

#include <gtest/gtest.h>

#include <optional>

#include "model/gpu_use.h"

namespace jobtop {
namespace {

// A job whose processes have the ids from `first_pid` to 9 more.
class GpuJob {
 public:
  explicit GpuJob(pid_t first_pid, const char* scheduler = "slurm")
      : metered_{.account = &account_,
                 .scheduler = scheduler,
                 .has_process = [first_pid](pid_t pid) { return pid / 10 == first_pid / 10; }} {}

  const MeteredJob* metered() const { return &metered_; }
  GpuHolding& holding() { return account_.gpu_holding(); }

  v1::Equipment Figures() const {
    v1::Part part;
    account_.Describe(part);
    return part.equipment();
  }
  v1::Gpu gpu() const { return Figures().gpus(0); }
  double Used() const { return UseOfGpu(gpu(), 0).value_or(GpuUse{.used = -1}).used; }

 private:
  EquipmentAccount account_;
  MeteredJob metered_;
};

GpuReading BusyCard(GpuProcesses processes, const char* uuid = "GPU-1") {
  return {.identity = {.uuid = uuid, .limit_watts = 400},
          .utilization = 1,
          .card_watts = 400,
          .processes = std::move(processes)};
}

void CreditSecond(const std::vector<GpuReading>& gpus, const std::vector<const MeteredJob*>& jobs,
                  bool has_foreign_pids = false) {
  CreditGpus(gpus, gpus, {.from = 1, .to = 2}, has_foreign_pids, jobs);
}

TEST(GpuCreditingTest, MemoryPeakIsUnknownIfTheDriverNeverGaveIt) {
  for (const std::optional<uint64_t> bytes : {std::optional<uint64_t>(4096), {}}) {
    GpuJob job(10);
    job.holding().given = {"GPU-1"};
    for (const GpuProcesses& listed : {GpuProcesses(), {{10, {.memory_bytes = bytes}}}, {}})
      CreditSecond({BusyCard(listed)}, {job.metered()});
    EXPECT_EQ(job.gpu().has_memory_peak_bytes(), bytes.has_value());
    EXPECT_EQ(job.gpu().memory_peak_bytes(), bytes.value_or(0));
  }
}

TEST(GpuCreditingTest, UseComesFromTheBestFigureThatIsKnown) {
  const auto used = [](double utilization, std::optional<double> watts, std::optional<double> sm) {
    GpuReading card = BusyCard({{10, {}}});
    card.utilization = utilization;
    card.card_watts = watts;
    card.counters.sm_activity = sm;
    GpuJob job(10);
    CreditSecond({card}, {job.metered()});
    return job.Used();
  };
  EXPECT_DOUBLE_EQ(used(1, 100, 0.4), 0.5);
  EXPECT_DOUBLE_EQ(used(1, 100, 0.95), 1);
  EXPECT_DOUBLE_EQ(used(1, 70, std::nullopt), 0);
  EXPECT_DOUBLE_EQ(used(1, 300, std::nullopt), 1);
  EXPECT_DOUBLE_EQ(used(0.4, 400, std::nullopt), 0.5);
  EXPECT_DOUBLE_EQ(used(0.7, std::nullopt, std::nullopt), 0.7);
}

TEST(GpuCreditingTest, WorkOfProcessesOutsideTheJobIsNotTheJobs) {
  GpuJob job(10);
  CreditSecond({BusyCard({{10, {.utilization = 0.2}}, {99, {.utilization = 0.6}}})},
               {job.metered()});
  EXPECT_DOUBLE_EQ(job.gpu().utilization_percent(), 25);
  EXPECT_DOUBLE_EQ(job.gpu().power_watts(), 100);
  CreditSecond({BusyCard({{10, {.utilization = 0}}, {99, {.utilization = 1}}})}, {job.metered()});
  EXPECT_EQ(job.gpu().utilization_percent(), 0);
  EXPECT_EQ(job.gpu().power_watts(), 0);
  CreditSecond({BusyCard({{10, {}}, {99, {}}})}, {job.metered()});
  EXPECT_FALSE(job.gpu().has_utilization_percent());
  CreditSecond({BusyCard({{99, {}}})}, {job.metered()});
  EXPECT_EQ(job.gpu().busy_seconds(), 0.25);
}

TEST(GpuCreditingTest, WorkOfAnMpsServerIsKnownOnlyIfItHasOneJob) {
  GpuJob first(10);
  GpuJob second(20);
  const GpuProcess client{.utilization = 0, .is_mps_client = true};
  GpuProcesses listed = {{10, client}, {99, {.utilization = 1}}};
  CreditSecond({BusyCard(listed)}, {first.metered(), second.metered()});
  EXPECT_EQ(first.gpu().utilization_percent(), 100);
  listed[20] = client;
  CreditSecond({BusyCard(listed)}, {first.metered(), second.metered()});
  EXPECT_FALSE(first.gpu().has_utilization_percent());
  EXPECT_FALSE(second.gpu().has_utilization_percent());
}

TEST(GpuCreditingTest, OnlyAKernelThatDrawsNoPowerAndTouchesNoMemorySpins) {
  const auto spins = [](double utilization, double watts, double memory_busy) {
    GpuReading card = BusyCard({{10, {}}});
    card.utilization = utilization;
    card.card_watts = watts;
    card.memory_busy = memory_busy;
    GpuJob job(10);
    CreditSecond({card}, {job.metered()});
    return job.gpu().spins();
  };
  EXPECT_TRUE(spins(1, 70, 0));
  EXPECT_FALSE(spins(0.9, 70, 0));
  EXPECT_FALSE(spins(1, 200, 0));
  EXPECT_FALSE(spins(1, 70, 0.1));
}

TEST(GpuCreditingTest, JobThatOpensAnotherGpuThanItWasGivenHasOnlyThatOne) {
  GpuJob job(10);
  job.holding().given = {"GPU-1"};
  CreditSecond({BusyCard({}), BusyCard({}, "GPU-2")}, {job.metered()});
  CreditSecond({BusyCard({}), BusyCard({{10, {}}}, "GPU-2")}, {job.metered()});
  ASSERT_EQ(job.Figures().gpus_size(), 1);
  EXPECT_EQ(job.gpu().uuid(), "GPU-2");
}

TEST(GpuCreditingTest, LostCardSpoilsOnlyTheJobsThatOpenedIt) {
  const GpuReading lost{.identity = {.uuid = "GPU-2", .device_number = 1}, .is_lost = true};
  GpuJob healthy(10, "pbs");
  GpuJob unlucky(20, "pbs");
  healthy.holding().open_devices = {0};
  unlucky.holding().open_devices = {1};
  CreditSecond({BusyCard({{10, {}}}), lost}, {healthy.metered(), unlucky.metered()});
  EXPECT_FALSE(healthy.Figures().partial() || healthy.Figures().has_unread_gpus());
  EXPECT_TRUE(unlucky.Figures().has_unread_gpus());
}

TEST(GpuCreditingTest, InAContainerDeviceFilesStandInUntilAProcessIsListed) {
  GpuJob job(10, "run");
  job.holding().open_devices = {0};
  GpuReading other = BusyCard({{5000, {}}}, "GPU-2");
  other.identity.device_number = 1;
  CreditSecond({BusyCard({{4000, {}}}), other}, {job.metered()}, /*has_foreign_pids=*/true);
  ASSERT_EQ(job.Figures().gpus_size(), 1);
  EXPECT_EQ(job.Used(), 1);
  other.processes = GpuProcesses{{10, {}}};
  CreditSecond({BusyCard({{4000, {}}}), other}, {job.metered()}, /*has_foreign_pids=*/true);
  ASSERT_EQ(job.Figures().gpus_size(), 1);
  EXPECT_EQ(job.gpu().uuid(), "GPU-2");
}

}  // namespace
}  // namespace jobtop

#include "schedulers/registry/registry.h"

#include <gmock/gmock.h>

#include <set>

namespace jobtop {
namespace {

TEST(RegistryTest, EachModulesPiecesGoByItsName) {
  std::set<absl::string_view> names;
  for (const SchedulerModule& module : SchedulerModules()) {
    SCOPED_TRACE(module.name);
    EXPECT_TRUE(names.insert(module.name).second);
    EXPECT_TRUE(CheckSchedulerName(std::string(module.name)).ok());
    EXPECT_EQ(&ModuleNamed(module.name), &module);
    if (module.layout != nullptr) {
      EXPECT_EQ(module.layout->scheduler(), module.name);
    }
    if (module.make_scheduler == nullptr) continue;
    const std::unique_ptr<Scheduler> scheduler = module.make_scheduler({});
    EXPECT_EQ(scheduler->name(), module.name);
    EXPECT_EQ(scheduler->title(), module.title);
  }
}

TEST(RegistryTest, ARefusedNameIsAnsweredWithTheKnownOnes) {
  EXPECT_TRUE(CheckSchedulerName("").ok());
  EXPECT_TRUE(CheckSchedulerName("none").ok());
  EXPECT_THAT(
      std::string(CheckSchedulerName("torque").message()),
      testing::AllOf(testing::StartsWith("must be slurm, "),
                     testing::HasSubstr("pbs (for Torque too)"), testing::EndsWith(" or none")));
}

TEST(RegistryTest, AnUnknownSchedulerHasNoPieces) {
  const SchedulerModule& module = ModuleNamed("unheard-of");
  EXPECT_EQ(module.layout, nullptr);
  EXPECT_EQ(module.make_scheduler, nullptr);
  EXPECT_EQ(module.traits.launch_advice, SchedulerTraits().launch_advice);
}

TEST(RegistryTest, OnlySlurmAsksOtherClusters) {
  EXPECT_TRUE(CheckAsksOtherClusters(ModuleNamed("slurm").make_scheduler({}).get()).ok());
  EXPECT_FALSE(CheckAsksOtherClusters(ModuleNamed("pbs").make_scheduler({}).get()).ok());
  EXPECT_THAT(std::string(CheckAsksOtherClusters(nullptr).message()),
              testing::StartsWith("--cluster works only with Slurm"));
}

}  // namespace
}  // namespace jobtop

#include "daemon/load/origin.h"

#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// The environment's variables are separated by spaces.
std::string OriginOf(OriginEvidence evidence) {
  std::ranges::replace(evidence.environment, ' ', '\0');
  v1::OutsideProcess process;
  FindOrigin(evidence, AllJobLayouts(), process);
  return absl::StrCat(v1::Origin_Name(process.origin()), " ", process.source());
}

TEST(OriginTest, TellsLeftoversLoginsAndServicesApart) {
  const std::string in_slurmd = "0::/system.slice/slurmd.service\n";
  EXPECT_EQ(
      OriginOf(
          {.uid = 1000, .environment = "SSH_CONNECTION=a SLURM_JOB_ID=7", .cgroups = in_slurmd}),
      "ORIGIN_LEFTOVER 7");
  EXPECT_EQ(OriginOf({.uid = 1000, .environment = "PBS_JOBID=8.server"}),
            "ORIGIN_LEFTOVER 8.server");
  EXPECT_EQ(OriginOf({.uid = 1000, .is_below_sshd = true, .environment = "SLURM_JOB_ID=7"}),
            "ORIGIN_SSH ");
  EXPECT_EQ(OriginOf({.uid = 1000, .environment = "SSH_CONNECTION=a"}), "ORIGIN_SSH ");
  EXPECT_EQ(OriginOf({.uid = 0, .environment = "SLURM_JOB_ID=7", .cgroups = in_slurmd}),
            "ORIGIN_SERVICE slurmd.service");
  EXPECT_EQ(
      OriginOf({.uid = 1000, .cgroups = "0::/user.slice/user@1000.service/app.slice/a.service\n"}),
      "ORIGIN_UNSPECIFIED ");
}

}  // namespace
}  // namespace jobtop

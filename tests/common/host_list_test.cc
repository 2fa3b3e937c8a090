#include "common/host_list.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "absl/strings/str_format.h"

namespace jobtop {
namespace {

TEST(HostListTest, Expands) {
  EXPECT_THAT(*ExpandHostList("n[09-10,7],r[1-2]n[1-2],n7,[::1]:80"),
              testing::ElementsAre("n09", "n10", "n7", "r1n1", "r1n2", "r2n1", "r2n2", "[::1]:80"));
}

TEST(HostListTest, RefusesWhatIsMalformedOrHuge) {
  for (const char* list : {"n[1-", "n1]", "n[2-1]", "n[a]", "n[1-400]x[1-400]", "n;rm"}) {
    EXPECT_FALSE(ExpandHostList(list).ok()) << list;
  }
}

TEST(HostListTest, ExpandingUndoesCompressing) {
  EXPECT_EQ(CompressHostList({"n1", "n2", "n3", "n5", "gpu"}), "n[1-3,5],gpu");
  std::mt19937 random(1);  // NOLINT(cert-msc*): seeded, so that a failure repeats.
  for (int round = 0; round < 200; ++round) {
    std::set<std::string> names;
    for (int i = 0; i < 30; ++i) {
      const int width = static_cast<int>(random() % 3);
      names.insert(absl::StrFormat("r%dn%0*d", random() % 2, width, random() % 13));
    }
    const std::vector<std::string> hosts(names.begin(), names.end());
    EXPECT_EQ(*ExpandHostList(CompressHostList(hosts)), hosts);
  }
}

TEST(HostPortTest, TellsPortsFromIpv6) {
  EXPECT_EQ(ParseHostPort("[fd00::1]:80")->host, "fd00::1");
  EXPECT_EQ(ParseHostPort(":80")->port, 80);
  EXPECT_FALSE(ParseHostPort("fd00::1")->port);
  EXPECT_FALSE(ParseHostPort("n1:65536").ok());
}

}  // namespace
}  // namespace jobtop

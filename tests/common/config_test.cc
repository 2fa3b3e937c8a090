#include "common/config.h"

#include <gmock/gmock.h>

#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

TEST(ConfigTest, FileSavedOnWindowsReadsTheSame) {
  const absl::StatusOr<Config> config = ParseConfig(
      "\xEF\xBB\xBF[daemon]\r\ninterval = \"500ms\" \r\n[auth]\r\nsupport_groups = [\"a\", 7]", "f",
      CheckSchedulerName);
  ASSERT_TRUE(config.ok()) << config.status();
  EXPECT_EQ(config->daemon.interval_seconds, 0.5);
  EXPECT_THAT(config->auth.support_groups, testing::ElementsAre("a", "7"));
  EXPECT_EQ(config->network.port, 9310);
}

TEST(ConfigTest, ErrorsNameTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\nport = 1", "line 2: 'port' belongs under [network]"},
      {"[network]\nport = 70000", "line 2: network.port: must be a number from 1 to 65535"},
      {"[daemon]\ninterval = 2s", "line 2: not valid TOML"},
      {"[daemon]\ninterval = 0", "not between 50ms and 1h"},
      {"[deamon]", "the sections are advice, archive, auth, daemon"},
      {"[advice]\ndisabled_rules = ['less-mem']", "'less-mem' is not a rule"},
      {"[advice.queue.gpu]\ncpu_efficiency = 65",
       "line 2: advice.queue.gpu.cpu_efficiency: must be a number from 0 to 1"},
      {std::string("[\0d\0", 4), "save it as UTF-8"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(std::string(ParseConfig(text, "f", CheckSchedulerName).status().message()),
                testing::HasSubstr(cause));
  }
}

}  // namespace
}  // namespace jobtop

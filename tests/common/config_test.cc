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
      {"[deamon]", "the sections are advice, alerts, archive, auth, daemon"},
      {"[advice]\ndisabled_rules = ['less-mem']", "'less-mem' is not a rule"},
      {"[advice.queue.gpu]\ncpu_efficiency = 65",
       "line 2: advice.queue.gpu.cpu_efficiency: must be a number from 0 to 1"},
      {"[store]\nmax_age = '2 years'", "line 2: store.max_age: '2 years' is not an age"},
      {"[archive]\nmax_age = true", "archive.max_age: must be an age"},
      {"[archive]\naddress = ['a', 'b:port']", "line 2: archive.address: "},
      {"[archive]\naddress = 9311", "or a list of such addresses"},
      {"[alerts]\ncommand = 'notify --all'", "alerts.command: must be the full path"},
      {"[alerts]\nstaff_mail = ['a@b', '|sh']", "'|sh' is not a mail address"},
      {"[alerts.user.ann]\nexempt = ['idle']", "alerts.user.ann.exempt: 'idle' is not a kind"},
      {"[alerts.qos.long]\nmail = true", "line 2: 'mail' belongs under [alerts]"},
      {std::string("[\0d\0", 4), "save it as UTF-8"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(std::string(ParseConfig(text, "f", CheckSchedulerName).status().message()),
                testing::HasSubstr(cause));
  }
}

TEST(ConfigTest, AlertRulesOfAUserPrevailAndNodesTakeTheLowest) {
  const absl::StatusOr<Config> config = ParseConfig(
      "[alerts]\nidle_after = '1h'\n[alerts.queue.gpu]\nidle_after = '2h'\nexempt = true\n"
      "[alerts.qos.long]\nidle_after = '3h'\nstalled_after = '1m'\n"
      "[alerts.user.ann]\nidle_after = '4h'\nexempt = false",
      "f", CheckSchedulerName);
  ASSERT_TRUE(config.ok()) << config.status();
  const AlertSettings& alerts = config->alerts;
  EXPECT_FALSE(alerts.is_on());
  EXPECT_EQ(alerts.RulesFor("batch", "", "bob").idle_after_seconds, 3600);
  EXPECT_EQ(alerts.RulesFor("gpu", "", "bob").idle_after_seconds, 2 * 3600);
  EXPECT_EQ(alerts.RulesFor("gpu", "long", "bob").idle_after_seconds, 3 * 3600);
  EXPECT_EQ(alerts.RulesFor("gpu", "long", "ann").idle_after_seconds, 4 * 3600);
  EXPECT_EQ(alerts.RulesFor("gpu", "long", "bob").exempt.size(), kEventNames.size());
  EXPECT_THAT(alerts.RulesFor("gpu", "long", "ann").exempt, testing::IsEmpty());
  EXPECT_EQ(alerts.KeenestRules().idle_after_seconds, 3600);
  EXPECT_EQ(alerts.KeenestRules().stalled_after_seconds, 60);
}

MaxAge MaxAgeIn(const std::string& section, const std::string& value) {
  const absl::StatusOr<Config> config =
      ParseConfig("[" + section + "]\nmax_age = " + value, "f", CheckSchedulerName);
  EXPECT_TRUE(config.ok()) << config.status();
  if (!config.ok()) return {};
  return section == "store" ? config->store.max_age : config->archive.max_age;
}

TEST(ConfigTest, AnAgeThatLooksLikeASlipDeletesNothing) {
  for (const char* section : {"store", "archive"}) {
    EXPECT_EQ(MaxAgeIn(section, "'730'"), MaxAge{.slip = "'730' has no unit"});
    EXPECT_EQ(MaxAgeIn(section, "730"), MaxAge{.slip = "'730' has no unit"});
    EXPECT_EQ(MaxAgeIn(section, "'24m'"), MaxAge{.slip = "'24m' is minutes, not months"});
    EXPECT_EQ(MaxAgeIn(section, "'0d'").seconds, std::nullopt);
    EXPECT_EQ(MaxAgeIn(section, "'730d'"), MaxAge{.seconds = 730 * 86400});
    EXPECT_EQ(MaxAgeIn(section, "'24h'"), MaxAge{.seconds = 86400});
  }
  EXPECT_EQ(MaxAgeIn("archive", "'12h'"), MaxAge{.slip = "'12h' is under a day"});
  EXPECT_EQ(MaxAgeIn("store", "'12h'"), MaxAge{.seconds = 12 * 3600});
}

TEST(ConfigTest, ByDefaultOnlyNodesDeleteForAgeAndTheirSizeFollowsTheDisk) {
  const Config config = *ParseConfig("", "f", CheckSchedulerName);
  EXPECT_EQ(config.archive.max_age, MaxAge());
  EXPECT_EQ(config.store.max_age, MaxAge{.seconds = 30 * 86400});
  EXPECT_EQ(config.store.max_bytes, std::nullopt);
}

TEST(ConfigTest, TheArchiveHasOneAddressOrSeveral) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> cases = {
      {"''", {}},
      {"[]", {}},
      {"'a:1'", {"a:1"}},
      {"'a, b:2'", {"a", "b:2"}},
      {"['a', '[::1]:2']", {"a", "[::1]:2"}}};
  for (const auto& [value, addresses] : cases) {
    const absl::StatusOr<Config> config =
        ParseConfig("[archive]\naddress = " + value, "f", CheckSchedulerName);
    ASSERT_TRUE(config.ok()) << config.status();
    EXPECT_EQ(config->archive.addresses, addresses);
  }
}

}  // namespace
}  // namespace jobtop

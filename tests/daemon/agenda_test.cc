#include "daemon/sampling/agenda.h"

#include <gmock/gmock.h>

namespace jobtop {
namespace {

TEST(AgendaTest, EachJobHasOnlyItsLatestTime) {
  Agenda agenda;
  agenda.Set(1, 10);
  agenda.Set(2, 20);
  agenda.Set(3, 5);
  agenda.Set(1, 30);
  agenda.Set(3, INFINITY);
  EXPECT_EQ(agenda.first_uptime(), 20);
  std::set<uint64_t> due;
  agenda.AddDue(20, due);
  EXPECT_THAT(due, testing::ElementsAre(2));
  agenda.Set(1, INFINITY);
  agenda.Set(2, INFINITY);
  EXPECT_EQ(agenda.first_uptime(), INFINITY);
}

}  // namespace
}  // namespace jobtop

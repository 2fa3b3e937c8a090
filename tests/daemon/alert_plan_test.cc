#include "daemon/alerts/alert_plan.h"

#include <gmock/gmock.h>

#include "tests/support/messages.h"

namespace jobtop {
namespace {

v1::Run IdleRunAt(double now) {
  auto run = FromText<v1::Run>(
      "facts { job_id: '7' display_id: '5_2' uid: 1000 state: JOB_STATE_RUNNING } "
      "events { kind: EVENT_KIND_IDLE_GPUS start_time: 1000 lasts: true }");
  run.mutable_events(0)->set_end_time(now);
  return run;
}

TEST(AlertPlanTest, RemindersComeAfterWaitsThatDouble) {
  std::vector<PastAlert> past;
  std::vector<std::pair<double, std::string>> made;
  for (double now = 2000; made.size() < 4;) {
    const AlertPlan plan = PlanAlerts("c", IdleRunAt(now), {}, past, now);
    for (const Alert& alert : plan.alerts) {
      made.emplace_back(now - 1000, alert.id);
      past.push_back({.kind = alert.event.kind(), .seen_time = now, .told_time = now});
    }
    now = plan.next_time;
  }
  using testing::Pair;
  EXPECT_THAT(made, testing::ElementsAre(
                        Pair(1800, "c/7/idle-gpus/1000/0"), Pair(3600, "c/7/idle-gpus/1000/1"),
                        Pair(7200, "c/7/idle-gpus/1000/2"), Pair(14400, "c/7/idle-gpus/1000/3")));
}

TEST(AlertPlanTest, ReminderWaitsForTheAlertBeforeItHoweverLateThatWas) {
  PastAlert first{.kind = v1::EVENT_KIND_IDLE_GPUS, .seen_time = 2800};
  EXPECT_THAT(PlanAlerts("c", IdleRunAt(90000), {}, {first}, 90000).alerts, testing::IsEmpty());
  first.told_time = 90000;
  const AlertPlan plan = PlanAlerts("c", IdleRunAt(90001), {}, {first}, 90001);
  EXPECT_THAT(plan.alerts, testing::IsEmpty());
  EXPECT_EQ(plan.next_time, 91800);
}

TEST(AlertPlanTest, NewEventOfTheSameKindStartsAfresh) {
  const PastAlert earlier{.kind = v1::EVENT_KIND_IDLE_GPUS, .seen_time = 900, .told_time = 900};
  const AlertPlan plan = PlanAlerts("c", IdleRunAt(2800), {}, {earlier}, 2800);
  ASSERT_EQ(plan.alerts.size(), 1);
  EXPECT_EQ(plan.alerts[0].reminder, 0);
}

TEST(AlertPlanTest, ExemptAndSuspendedJobsGetNone) {
  v1::Run run = IdleRunAt(9000);
  EXPECT_THAT(PlanAlerts("c", run, {.exempt = {"idle-gpus"}}, {}, 9000).alerts, testing::IsEmpty());
  EXPECT_EQ(PlanAlerts("c", run, {.exempt = {"stalled"}}, {}, 9000).alerts.size(), 1);
  run.mutable_facts()->set_state(v1::JOB_STATE_SUSPENDED);
  EXPECT_THAT(PlanAlerts("c", run, {}, {}, 9000).alerts, testing::IsEmpty());
}

TEST(AlertPlanTest, TasksOfAnArrayAndKindsOfWasteShareAMail) {
  const v1::Run run = IdleRunAt(9000);
  v1::Run sibling = run;
  sibling.mutable_facts()->set_display_id("5_3");
  v1::Event other = run.events(0);
  other.set_kind(v1::EVENT_KIND_STALLED);
  EXPECT_EQ(MailNameOf("c", run.events(0), run), MailNameOf("c", other, sibling));
  other.set_kind(v1::EVENT_KIND_OOM_KILL);
  EXPECT_NE(MailNameOf("c", run.events(0), run), MailNameOf("c", other, run));
}

}  // namespace
}  // namespace jobtop

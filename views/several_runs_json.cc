#include "views/several_runs_json.h"

#include "model/report/labels.h"
#include "views/ending_text.h"

namespace jobtop {

Json RecommendationObject(const Recommendation& recommendation) {
  Json object = AdviceObject(recommendation.advice);
  object["is_guess"] = recommendation.is_guess;
  object["left_out_jobs"] = recommendation.CountLeftOut();
  Json& groups = object["left_out"] = Json::array();
  for (const LeftOutRuns& group : recommendation.left_out)
    groups.push_back({{"reason", group.reason}, {"job_ids", group.job_ids}});
  return object;
}

Json ComparisonObject(const Comparison& comparison) {
  Json object = {{"text", comparison.headline},
                 {"differences", Json::array()},
                 {"alike", Json::array()},
                 {"unknown", Json::array()}};
  for (const ComparedTopic& topic : comparison.topics) {
    if (topic.outcome == ComparedTopic::Outcome::kDifferent) {
      object["differences"].push_back({{"id", topic.id}, {"text", topic.text}});
    } else {
      object[topic.outcome == ComparedTopic::Outcome::kAlike ? "alike" : "unknown"].push_back(
          topic.id);
    }
  }
  return object;
}

Json FailedTasksObject(const FailedTasks& array) {
  Json object = {{"array_id", array.array_id},
                 {"tasks", array.tasks},
                 {"unknown_tasks", array.unknown_tasks},
                 {"lacks_cancelled_tasks", array.lacks_cancelled_tasks},
                 {"directives", array.directives}};
  for (const FailedTasks::Group& group : array.groups) {
    Json ending = {{"state", StateName(group.ending.state())},
                   {"text", Outcome(group.ending)},
                   {"tasks", group.tasks}};
    PutNumbers(ending, group.ending);
    object["endings"].push_back(std::move(ending));
  }
  return object;
}

}  // namespace jobtop

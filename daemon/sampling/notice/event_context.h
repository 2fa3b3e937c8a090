#pragma once

#include <functional>
#include <optional>

#include "common/alert_settings.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// What the event watches of all jobs on a node share.
struct EventContext {
  AlertRules rules;
  // If set, this returns when a job reaches its time limit, if the scheduler has said so.
  std::function<std::optional<double>(const v1::Part&)> find_limit_time;
  // If set, this is called after parts with new events have been published. It must not block.
  std::function<void()> on_news;
};

}  // namespace jobtop

// What the pages can ask for, and who answers.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "views/json_values.h"

namespace jobtop {

// The person at the browser.
struct Visitor {
  uid_t uid = 0;
  std::string name;
  bool sees_all = false;
};

// What a page asks for. All of it is as the browser sent it, and has not been checked.
struct PageQuestion {
  std::string view;  // "job", "stacks", "running", "finished", "savings", "report" or "csv".
  std::string job_id;
  std::string user;  // Whose jobs are meant. Empty means everybody's.
  std::string by;
  std::string since;
  std::string until;
};

// One answer to a question.
struct PageUpdate {
  std::string json;
  bool is_last = true;
  // For this long, all who ask get this answer. After that, the next one is made.
  double pause_seconds = 0;
};

// Each call blocks until the next answer is ready.
using PageSource = std::function<absl::StatusOr<PageUpdate>()>;

// Where the jobs come from: a cluster, accounting files, or one command.
struct Portal {
  // The pages' first data, which says what else they can ask for.
  Json description;
  // This runs on many threads at once, and may block. The answers may go to any visitor who has
  // the same rights.
  std::function<absl::StatusOr<PageSource>(const Visitor&, const PageQuestion&)> open;
};

// For how long a costly answer that will not change is given to others who ask.
inline constexpr double kKeptAnswerSeconds = 10;

// The source of an answer that has been made already.
inline PageSource OnlyAnswer(std::string json) {
  return [json = std::move(json)] {
    return PageUpdate{.json = json, .pause_seconds = kKeptAnswerSeconds};
  };
}

}  // namespace jobtop

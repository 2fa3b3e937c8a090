// What an alert says: to a site's command, and to the job's owner.
#pragma once

#include <string>
#include <vector>

#include "common/mail.h"
#include "jobtop/store/records.pb.h"
#include "model/report/report.h"
#include "model/scheduler_traits.h"

namespace jobtop {

struct Alert {
  std::string id;
  int reminder = 0;  // How many alerts there have been about the same event.
  double time = 0;
  v1::Event event;
};

// What alerts.command reads, on one line.
std::string AlertJson(const Alert& alert, const v1::Run& run, const SchedulerTraits& scheduler);

// The mail about an event, before it is known how many tasks of an array have had the like. A job
// that has ended should have been assessed.
store::DraftMail DraftAlertMail(const v1::Event& event, const AssessedRun& shown,
                                const SchedulerTraits& scheduler);

// Returns the mail without its addresses. `job_ids` are those of all the tasks that it covers.
Mail FinishAlertMail(const store::DraftMail& draft, std::vector<std::string> job_ids,
                     bool is_last_of_day);

// The paragraph that ends every mail that a user can turn off.
std::string MailFooter(const std::string& help_url);

}  // namespace jobtop

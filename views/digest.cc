#include "views/digest.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/units.h"
#include "views/alerts.h"
#include "views/summary_text.h"
#include "views/table.h"

namespace jobtop {
namespace {

constexpr size_t kSavingsOfUser = 3;
constexpr const char* kWasteLegend =
    "A core-hour of waste is a core that is idle for an hour, or 4 GiB of memory that is unused "
    "for an hour, whichever is more. An idle GPU counts as 32 cores.";

std::string CoreHours(double seconds) {
  const double hours = seconds / 3600;
  return absl::StrFormat("%.*f", hours < 1 ? 2 : (hours < 10 ? 1 : 0), hours);
}

std::string WhereAndWhenEnded(const DigestScope& scope) {
  const auto day = [](double time) { return FormatLocalTime(time).substr(0, 10); };
  return absl::StrCat("that ended", scope.cluster.empty() ? "" : " on " + scope.cluster, " from ",
                      day(scope.since_time), " to ", day(scope.until_time));
}

std::string Wrapped(const std::string& lead, const std::string& text) {
  return PlainText(Wrap(lead, text, kSummaryWidth));
}

std::string NameOfKind(const JobKind& kind) { return kind.name.empty() ? "(no name)" : kind.name; }

}  // namespace

Mail UserDigest(const UserSavings& user, const DigestScope& scope) {
  const std::string hours = CoreHours(user.core_seconds());
  std::string body = Wrapped(
      "", absl::StrCat(
              "Your jobs ", WhereAndWhenEnded(scope), " left ", hours,
              " core-hours unused. Jobs that ask for less start sooner, and leave room for "
              "others. ",
              user.savings.size() == 1 ? "This is the saving:" : "These are the biggest savings:"));
  for (size_t i = 0; i < user.savings.size() && i < kSavingsOfUser; ++i) {
    const Saving& saving = user.savings[i];
    absl::StrAppend(
        &body, "\n",
        Wrapped(absl::StrCat(i + 1, ". "),
                absl::StrCat(NameOfKind(saving.kind),
                             saving.kind.work_dir.empty() ? "" : " in " + saving.kind.work_dir,
                             ": ", CoreHours(saving.core_seconds), " core-hours in ",
                             FormatCount(saving.jobs, "job"), ". See 'jobtop summary ",
                             saving.worst_job_id, "'.")),
        PlainText(AdviceLines("   ", saving.advice)));
  }
  if (!scope.portal_url.empty())
    body += PlainText({"", "Plots of your usage: " + scope.portal_url + "?view=usage&since=7d"});
  absl::StrAppend(&body, "\n", Wrapped("", kWasteLegend), "\n", MailFooter(scope.help_url));
  return {.subject = absl::StrCat("[jobtop] Your jobs left ", hours, " core-hours unused"),
          .body = std::move(body)};
}

Mail StaffDigest(const std::vector<UserSavings>& users, const DigestScope& scope) {
  Table table({{.title = "USER"},
               {.title = "CORE-HOURS", .align = Table::Align::kRight},
               {.title = "WORST JOB"},
               {.title = "JOB NAME"}});
  for (size_t i = 0; i < users.size() && i < kUsersForStaff; ++i) {
    const Saving& first = users[i].savings.front();
    table.AddRow({users[i].user, CoreHours(users[i].core_seconds()), first.worst_job_id,
                  NameOfKind(first.kind)});
  }
  Mail mail{.subject = "[jobtop] The users whose jobs wasted the most"};
  if (users.empty()) {
    mail.body = Wrapped("", "None of the jobs " + WhereAndWhenEnded(scope) +
                                " wasted anything "
                                "worth a mention.");
    return mail;
  }
  mail.body = absl::StrCat(
      Wrapped("", "These users wasted the most, in the jobs " + WhereAndWhenEnded(scope) + ":"),
      "\n", table.Render(kSummaryWidth), "\n",
      Wrapped("", absl::StrCat(kWasteLegend,
                               " 'jobtop digest --user USER' shows a user's biggest savings.")));
  return mail;
}

}  // namespace jobtop

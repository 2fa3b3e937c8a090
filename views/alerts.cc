#include "views/alerts.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "common/text.h"
#include "common/units.h"
#include "model/job_ids.h"
#include "model/report/event_text.h"
#include "model/report/labels.h"
#include "views/json_objects.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

std::string Paragraph(const std::string& text) {
  return PlainText(Wrap("", text, kSummaryWidth)) + "\n";
}

std::string OtherTasksText(const store::DraftMail& draft, std::vector<std::string> job_ids) {
  constexpr size_t kMostListed = 20;
  if (WholeJobId(draft.job_id()) == draft.job_id()) return "";
  std::erase(job_ids, draft.job_id());
  std::ranges::sort(job_ids, IsEarlierId);
  const std::string whole(WholeJobId(draft.job_id()));
  std::string text;
  if (!job_ids.empty())
    text =
        absl::StrCat("So far the same has happened to ", FormatCount(job_ids.size(), "other task"),
                     ": ", absl::StrJoin(absl::MakeSpan(job_ids).subspan(0, kMostListed), ", "),
                     job_ids.size() > kMostListed ? " and more. " : ". ");
  return Paragraph(absl::StrCat(text,
                                "You get no further mail if this happens to more tasks of job ",
                                whole, "; 'jobtop summary ", whole, "' shows them all."));
}

}  // namespace

std::string AlertJson(const Alert& alert, const v1::Run& run, const SchedulerTraits& scheduler) {
  Json object = {{"id", alert.id}, {"time", Rounded(alert.time)}, {"reminder", alert.reminder}};
  object.update(EventObject(alert.event, run));
  object["advice"] = EventAdvice(alert.event, run, scheduler);
  Put(object["job"] = JobObject(run), "qos", run.facts().qos());
  return Dump(object, -1);
}

store::DraftMail DraftAlertMail(const v1::Event& event, const AssessedRun& shown,
                                const SchedulerTraits& scheduler) {
  constexpr size_t kNameWidth = 40;
  const v1::Run& run = shown.run;
  const v1::Facts& facts = run.facts();
  store::DraftMail draft;
  draft.set_user(OwnerName(facts));
  draft.set_job_id(facts.display_id());
  draft.set_name(CutToWidth(EscapeForTerminal(facts.name()), kNameWidth));
  draft.set_headline(EventHeadline(event, run));
  draft.set_help_url(shown.assessment.help_url());
  draft.set_news(Paragraph(absl::StrCat("Your job ", facts.display_id(),
                                        draft.name().empty() ? "" : " (" + draft.name() + ")",
                                        facts.cluster().empty() ? "" : " on " + facts.cluster(),
                                        " ", draft.headline(), ". ", EventText(event, run))));
  Lines advice = Wrap("", EventAdvice(event, run, scheduler), kSummaryWidth);
  // For a job that was killed, the first piece of advice has the lines that prevent that.
  if (event.kind() == v1::EVENT_KIND_OOM_KILL && !shown.assessment.advice().empty()) {
    advice.emplace_back();
    std::ranges::move(AdviceLines("", shown.assessment.advice(0)), std::back_inserter(advice));
  }
  draft.set_details(absl::StrCat(
      "What to do\n\n", PlainText(advice), "\nWhat was measured\n\n",
      Paragraph(absl::StrCat(SummaryHeading(run), ". It started at ",
                             FormatLocalTime(facts.start_time()), " on ",
                             BriefNodeList(NodeNames(run)), ".")),
      PlainText(FigureLines(run)), "\n",
      Paragraph(absl::StrCat("For more, run 'jobtop ", facts.display_id(), "' on the cluster."))));
  if (const std::string& url = shown.assessment.page_url(); !url.empty())
    absl::StrAppend(draft.mutable_details(), PlainText({"Or open the job's page: " + url, ""}));
  return draft;
}

Mail FinishAlertMail(const store::DraftMail& draft, std::vector<std::string> job_ids,
                     bool is_last_of_day) {
  const std::string subject = job_ids.size() > 1 ? absl::StrCat(job_ids.size(), " tasks of job ",
                                                                WholeJobId(draft.job_id()))
                                                 : "Job " + draft.job_id();
  return {
      .subject =
          absl::StrCat("[jobtop] ", subject, draft.name().empty() ? "" : " (" + draft.name() + ")",
                       " ", draft.headline()),
      .body = absl::StrCat(
          draft.news(), OtherTasksText(draft, std::move(job_ids)), draft.details(),
          is_last_of_day ? Paragraph("With this mail you have reached the limit for 24 hours, so "
                                     "you may not hear of other jobs. 'jobtop cluster' shows "
                                     "the warnings about all your running jobs.")
                         : "",
          MailFooter(draft.help_url()))};
}

std::string MailFooter(const std::string& help_url) {
  return absl::StrCat(
      "-- \njobtop, the cluster's job monitor, sent this mail.\n"
      "To get no more mail from it, run 'jobtop mail off' on the cluster.\n",
      help_url.empty() ? "" : "Help: " + help_url + "\n");
}

}  // namespace jobtop

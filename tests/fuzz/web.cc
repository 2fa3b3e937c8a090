#include <cstdlib>

#include "absl/strings/str_split.h"
#include "client/web/history_sources.h"
#include "client/web/routes.h"
#include "common/status.h"
#include "tests/fuzz/targets.h"

namespace jobtop {
namespace {

// Reads a question as the real portals do, and answers with an empty report.
absl::StatusOr<PageSource> OpenEmptyReport(const Visitor& /*visitor*/,
                                           const PageQuestion& question) {
  ASSIGN_OR_RETURN(const ShownUsage usage, UsageOfQuestion(question));
  ASSIGN_OR_RETURN(const PageUpdate update, ReportAnswer(question, usage, {question.job_id})());
  return [json = update.json] { return PageUpdate{.json = json}; };
}

}  // namespace

// The input has the path, and then the parameters, on a line each.
void FuzzWebRequests(absl::string_view input) {
  std::vector<std::string> lines = absl::StrSplit(input, '\n');
  lines.resize(6);
  HttpRequest request{.method = "GET",
                      .path = lines[0],
                      .query = {{"by", lines[1]},
                                {"since", lines[2]},
                                {"until", lines[3]},
                                {"user", lines[4]},
                                {"job", lines[5]}},
                      .headers = {{"jobtop-page", "1"}, {"x-remote-user", lines[4]}}};
  const Gate gate = SecretGate("s", {});
  HttpRequest admitted = request;
  if (gate(admitted).ok() != lines[0].starts_with("/s/") || ProxyGate({}, 33)(admitted).ok())
    std::abort();
  const absl::StatusOr<PageSource> source = OpenEmptyReport({}, {.view = lines[0],
                                                                 .job_id = lines[5],
                                                                 .user = lines[4],
                                                                 .by = lines[1],
                                                                 .since = lines[2],
                                                                 .until = lines[3]});
  if (source.ok() && !Json::accept((*source)().value_or(PageUpdate()).json)) std::abort();
  // A question would start a thread, so the handler gets only the other requests.
  if (!admitted.path.starts_with("/api/") && admitted.path != "/")
    DemandPlainText(PagesHandler(gate, {})(request).body);
}

}  // namespace jobtop

#include "client/web/routes.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/web/topics.h"
#include "common/text.h"
#include "common/units.h"
#include "views/pages/document.h"

namespace jobtop {
namespace {

// Proxies give up on a silent server after a minute.
constexpr double kLongestPollSeconds = 25;

HttpResponse ResponseOf(unsigned status, const char* type, std::string body) {
  return {.status = status,
          .headers = {{"Content-Type", absl::StrCat(type, "; charset=utf-8")},
                      {"Content-Security-Policy", DocumentPolicy() + "; frame-ancestors 'none'"},
                      {"Cache-Control", "no-store"},
                      {"Cross-Origin-Opener-Policy", "same-origin"},
                      {"Cross-Origin-Resource-Policy", "same-origin"},
                      {"Referrer-Policy", "no-referrer"},
                      {"X-Content-Type-Options", "nosniff"}},
          .body = std::move(body)};
}

unsigned HttpStatusOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
      return 400;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kFailedPrecondition:
      return 409;
    case absl::StatusCode::kResourceExhausted:
      return 429;
    case absl::StatusCode::kUnimplemented:
      return 501;
    default:
      return 503;
  }
}

// The header tells jobtop's own failures from those of a proxy.
HttpResponse FailureResponse(const absl::Status& failure) {
  HttpResponse response = ResponseOf(HttpStatusOf(failure.code()), "text/plain",
                                     EscapeForTerminal(failure.message()) + "\n");
  response.headers.emplace_back("Jobtop-Failure", "1");
  return response;
}

HttpResponse DocumentResponse(Json description, const Visitor& visitor) {
  description.update({{"view", "site"}, {"user", visitor.name}, {"sees_all", visitor.sees_all}});
  return ResponseOf(
      200, "text/html", CollectText([&description](const TextSink& out) {
        WriteDocument([&description](const TextSink& json) { json(Dump(description, -1)); },
                      [](const TextSink& text) { text("These pages need JavaScript.\n"); }, out);
      }));
}

HttpResponse ApiResponse(const HttpRequest& request, const Visitor& visitor, const Portal& portal,
                         Topics& topics) {
  // A browser lets another site send this header only if the server agrees, which it never does.
  if (request.Header("jobtop-page").empty())
    return FailureResponse(absl::PermissionDeniedError("only jobtop's own pages may ask this"));
  const PageQuestion question{.view = std::string(absl::StripPrefix(request.path, "/api/")),
                              .job_id = request.Parameter("job"),
                              .user = request.Parameter("user"),
                              .by = request.Parameter("by"),
                              .since = request.Parameter("since"),
                              .until = request.Parameter("until")};
  std::string key = visitor.sees_all ? "staff" : absl::StrCat(visitor.uid);
  for (const std::string& text :
       {question.view, question.job_id, question.user, question.by, question.since, question.until})
    absl::StrAppend(&key, " ", text.size(), ":", text);
  const std::shared_ptr<const Topics::Answer> answer = topics.Await(
      key, visitor.uid, [open = portal.open, visitor, question] { return open(visitor, question); },
      ParseUnsigned(request.Parameter("known")).value_or(0), kLongestPollSeconds);
  if (answer == nullptr) return ResponseOf(204, "text/plain", "");
  if (!answer->update.ok()) return FailureResponse(answer->update.status());
  HttpResponse response = ResponseOf(200, "application/json", answer->update->json);
  if (!answer->update->is_last)
    response.headers.emplace_back("Jobtop-Version", absl::StrCat(answer->version));
  return response;
}

}  // namespace

HttpHandler PagesHandler(Gate gate, Portal portal) {
  return [gate = std::move(gate), portal = std::move(portal),
          topics = std::make_shared<Topics>(Topics::Limits())](HttpRequest request) {
    const absl::StatusOr<Visitor> visitor = gate(request);
    if (!visitor.ok()) return FailureResponse(visitor.status());
    if (request.method != "GET" && request.method != "HEAD")
      return ResponseOf(405, "text/plain", "There is only GET.\n");
    if (request.path == "/") return DocumentResponse(portal.description, *visitor);
    if (request.path.starts_with("/api/")) return ApiResponse(request, *visitor, portal, *topics);
    return FailureResponse(absl::NotFoundError("there is no such page"));
  };
}

}  // namespace jobtop

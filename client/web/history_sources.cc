#include "client/web/history_sources.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "client/shared/typed_time.h"
#include "client/shared/usage_reports.h"
#include "common/status.h"
#include "gather/savings.h"
#include "model/advice/assess.h"
#include "schedulers/registry/registry.h"
#include "views/pages/rows.h"
#include "views/pages/usage_pages.h"
#include "views/usage.h"

namespace jobtop {
namespace {

// The archive lists runs from the oldest on, so this asks for ever longer periods, going back.
class ArchiveLister {
 public:
  ArchiveLister(Cluster::Shared cluster, std::optional<uid_t> owner, const PeriodOptions& period)
      : cluster_(std::move(cluster)), since_time_(period.since_time.value_or(0)) {
    request_.set_all_users(!owner);
    if (owner) request_.set_uid(*owner);
    if (period.until_time) request_.set_until_time(*period.until_time);
  }

  absl::StatusOr<PageUpdate> Next() {
    for (const size_t before = count_; count_ == before && !is_done_;) RETURN_IF_ERROR(ListMore());
    std::vector<std::string> warnings;
    if (count_ > kMostListed) warnings.emplace_back("only the latest 100,000 jobs are listed");
    std::vector<v1::Shortfall> shortfalls;
    for (const auto& [id, shortfall] : shortfalls_) shortfalls.push_back(shortfall);
    const Json page = {{"is_whole", is_done_}, {"notes", PageNotes(warnings, shortfalls)}};
    const auto write = [&](const TextSink& out) {
      WriteWithKey(
          page, "rows", [&] { out(absl::StrCat("[", rows_, "]")); }, out);
    };
    return PageUpdate{.json = CollectText(write),
                      .is_last = is_done_,
                      .pause_seconds = is_done_ ? kKeptAnswerSeconds : 0};
  }

 private:
  static constexpr size_t kMostListed = 100'000;

  absl::Status ListMore() {
    const double until = request_.has_until_time() ? request_.until_time() : Instant::Now().wall;
    request_.set_since_time(std::max(until - std::exchange(seconds_, 4 * seconds_), since_time_));
    std::deque<std::string> latest;
    const auto add = [this, &latest](const v1::Run& run) {
      const v1::Assessment assessment = Assess(run, cluster_->config(), TraitsOf(run.facts()));
      latest.push_back(Dump(AssessedJobRow(run, assessment), -1));
      if (++count_ > kMostListed) latest.pop_front();
      return absl::OkStatus();
    };
    ASSIGN_OR_RETURN(const std::vector<v1::Shortfall> shortfalls,
                     cluster_->archive().ListRuns(request_, add));
    for (const std::string& row : latest) absl::StrAppend(&rows_, rows_.empty() ? "" : ",", row);
    is_done_ = count_ > kMostListed || request_.since_time() <= since_time_;
    for (const v1::Shortfall& shortfall : shortfalls) shortfalls_[shortfall.id()] = shortfall;
    request_.set_until_time(request_.since_time());
    return absl::OkStatus();
  }

  const Cluster::Shared cluster_;
  const double since_time_;
  v1::ListRunsRequest request_;
  double seconds_ = 6 * 3600;
  std::string rows_;
  size_t count_ = 0;
  std::map<std::string, v1::Shortfall> shortfalls_;
  bool is_done_ = false;
};

}  // namespace

absl::StatusOr<PeriodOptions> PeriodOfQuestion(const PageQuestion& question) {
  const double now = Instant::Now().wall;
  PeriodOptions period;
  if (!question.since.empty()) {
    ASSIGN_OR_RETURN(const TypedTime since, ParseTypedTime(question.since, now));
    period.since_time = since.start;
  }
  if (!question.until.empty()) {
    ASSIGN_OR_RETURN(const TypedTime until, ParseTypedTime(question.until, now));
    period.until_time = until.end;
  }
  if (period.until_time && period.until_time <= period.since_time)
    return absl::InvalidArgumentError("the period must end after it begins");
  return period;
}

absl::StatusOr<ShownUsage> UsageOfQuestion(const PageQuestion& question) {
  ASSIGN_OR_RETURN(const PeriodOptions period, PeriodOfQuestion(question));
  for (const auto& [word, grouping] : UsageGroupings()) {
    if (word != question.by) continue;
    ShownUsage usage{.query = period.Query()};
    usage.query.set_user(question.user);
    usage.query.set_grouping(grouping);
    return usage;
  }
  return absl::InvalidArgumentError("there is no report by '" + question.by.substr(0, 100) + "'");
}

PageSource ReportAnswer(const PageQuestion& question, const ShownUsage& usage,
                        const std::vector<std::string>& warnings) {
  if (question.view == "csv")
    return OnlyAnswer(Dump({{"csv", CollectText(std::bind_front(WriteUsageCsv, usage))}}));
  return OnlyAnswer(CollectText(std::bind_front(WriteReportPage, usage, warnings)));
}

absl::StatusOr<PageSource> SavingsAnswer(const Cluster& cluster, const ListedReport& listed) {
  const AssessedRunReader runs = listed.runs.Reader();
  std::string json = SavingsPage(listed.report, runs, FindSavings(cluster, runs));
  RETURN_IF_ERROR(listed.runs.status());
  return OnlyAnswer(std::move(json));
}

absl::StatusOr<PageSource> ListAnswer(const ListedReport& listed) {
  const Json page = {{"is_whole", true}, {"notes", PageNotes(listed.report.warnings)}};
  const auto row = [&listed](size_t index) {
    const AssessedRun shown = listed.runs.Load(index);
    return AssessedJobRow(shown.run, shown.assessment);
  };
  std::string json =
      CollectText([&](const TextSink& out) { WriteWithRows(page, listed.runs.size(), row, out); });
  RETURN_IF_ERROR(listed.runs.status());
  return OnlyAnswer(std::move(json));
}

PageSource ListArchive(const Cluster::Shared& cluster, std::optional<uid_t> owner,
                       const PeriodOptions& period) {
  return
      [lister = std::make_shared<ArchiveLister>(cluster, owner, period)] { return lister->Next(); };
}

}  // namespace jobtop

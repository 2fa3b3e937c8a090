#include "daemon/queries/part_queries.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/units.h"
#include "common/version.h"
#include "common/whole_number.h"
#include "model/kept_stacks.h"
#include "model/process_selection.h"
#include "model/timeline_digest.h"
#include "model/untracked.h"
#include "rpc/node_calls.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

constexpr uint32_t kMaxPageSize = 10'000;
constexpr uint32_t kMaxDetailedParts = 1000;
constexpr size_t kMaxProcessBytes = 32 * kMiB;
constexpr size_t kMaxPartsWithStacks = 512;
constexpr size_t kMaxDetailBytes = 16 * kMiB;
constexpr double kRefreshTimeoutSeconds = 0.75;

absl::Status NotYours() {
  return absl::PermissionDeniedError(
      "a job is shown only to its owner, root and support staff; 'jobtop jobs' lists your own");
}

absl::StatusOr<PartFilter> FilterFor(const v1::JobSelector& selector, uid_t caller, bool details) {
  if (selector.job_ids().empty() || selector.job_ids_size() > kMaxSelectedJobs) {
    return absl::InvalidArgumentError(
        absl::StrCat("a request must name 1 to ", kMaxSelectedJobs, " jobs"));
  }
  const std::optional<uid_t> owner =
      selector.has_uid() ? std::optional(selector.uid()) : std::nullopt;
  return PartFilter{.names = {selector.job_ids().begin(), selector.job_ids().end()},
                    .owner = owner,
                    .claimant = owner.value_or(caller),
                    .details = details};
}

v1::PartView& AddView(const v1::Part& part, bool details, v1::NodeReport& report) {
  v1::PartView& view = *report.add_parts();
  *view.mutable_part() = part;
  if (!details) StripDetails(*view.mutable_part());
  return view;
}

// Some schedulers do not always remove a job's cgroups.
bool IsEmptyLeftover(const v1::Part& part) {
  const JobLayout* layout = ModuleNamed(part.scheduler()).layout;
  return layout != nullptr && layout->leaves_empty_cgroups() && !part.closed() &&
         part.activity().process_count() == 0;
}

void AddUntrackedToRefresh(uid_t owner, const LiveParts& live_parts, LiveParts::Requests& wanted) {
  const auto is_owners = [owner](const v1::Part& part) {
    return part.uid() == owner && part.scheduler() == kUntracked;
  };
  for (const SharedPart& record : live_parts.Find(is_owners)) wanted[record->part.sequence()] = {};
}

// Decides which parts a caller may see. The caller's groups are looked up only if they matter.
class Viewer {
 public:
  Viewer(uid_t caller, Access& access) : caller_(caller), access_(access) {}

  bool MaySeeJobsOf(uid_t owner) { return owner == caller_ || SeesAll(); }
  bool MaySee(const v1::Part& part) {
    return part.has_uid() ? MaySeeJobsOf(part.uid()) : SeesAll();
  }

  // Returns the caller, if some of `processes` may have details that the caller must not see.
  std::optional<uint32_t> OnlyUserFor(const std::vector<v1::Process>& processes) {
    const auto is_own = [this](const v1::Process& each) {
      return each.has_uid() && each.uid() == caller_;
    };
    if (std::ranges::all_of(processes, is_own) || SeesAll()) return std::nullopt;
    return caller_;
  }

 private:
  bool SeesAll() {
    if (!sees_all_) sees_all_ = access_.SeesAll(caller_);
    return *sees_all_;
  }

  const uid_t caller_;
  Access& access_;
  std::optional<bool> sees_all_;
};

void AddProcessRows(const PartRecord& record, const v1::ProcessQuery* query, Viewer& viewer,
                    size_t& byte_budget, v1::PartView& view) {
  if (query == nullptr || !record.processes) return;
  const std::optional<uint32_t> only_user = viewer.OnlyUserFor(*record.processes);
  SelectProcesses(*query, *record.processes, only_user, byte_budget, view);
  if (query->census() && record.census)
    *view.mutable_census() = CensusFor(only_user, *record.census, *record.processes);
}

void RefreshOpenParts(const v1::JobSelector& selector, const v1::ProcessQuery* query,
                      const PartFilter& filter, Viewer& viewer, LiveParts& live_parts) {
  LiveParts::Requests wanted;
  for (const SharedPart& record : live_parts.Find(std::bind_front(&PartFilter::Admits, &filter))) {
    if (viewer.MaySee(record->part)) wanted[record->part.sequence()] = ViewingFor(query);
  }
  if (selector.has_uid()) AddUntrackedToRefresh(selector.uid(), live_parts, wanted);
  // Even with nothing to sample, a refresh finds a job that has only just appeared.
  live_parts.Refresh(wanted, kRefreshTimeoutSeconds);
}

// Estimates what a fresh sample of a part costs the sampling thread, which a caller's own thread
// does not show. A closed part has no processes, and so costs nothing.
double SamplingSecondsOf(const PartRecord& record, const v1::ProcessQuery* query) {
  constexpr double kSecondsOfCounters = 4e-6;
  constexpr double kSecondsOfRow = 20e-6;
  uint64_t rows = record.part.activity().process_count();
  if (query == nullptr || !record.processes) return kSecondsOfCounters * static_cast<double>(rows);
  for (const v1::Process& process : *record.processes) rows += process.thread_list_size();
  return kSecondsOfRow * static_cast<double>(rows);
}

bool RanTasks(const v1::Part& part) {
  return std::ranges::any_of(part.steps(),
                             [](const v1::Step& step) { return step.name() != "extern"; });
}

std::vector<uint64_t> OpenSequences(const v1::NodeReport& report) {
  std::vector<uint64_t> sequences;
  for (const v1::PartView& view : report.parts()) {
    if (!view.part().closed()) sequences.push_back(view.part().sequence());
  }
  return sequences;
}

// How many ticks a stream waits for after it has answered.
uint64_t TicksToWait(const v1::WatchPartsRequest& request, double interval_seconds) {
  const auto period =
      WholeNumber<uint64_t>(std::max(1.0, std::round(request.period_seconds() / interval_seconds)));
  if (!request.in_step()) return period;
  // Ticks fall on multiples of the interval on the wall clock.
  return period -
         WholeNumber<uint64_t>(std::floor(Instant::Now().wall / interval_seconds)) % period;
}

std::optional<PartFilter> UntrackedFilter(const v1::JobSelector& selector,
                                          const v1::NodeReport& report) {
  PartFilter filter{.names = {kUntracked}, .details = true};
  if (selector.has_uid() && selector.has_period()) {
    filter.owner = selector.uid();
    filter.since_time = selector.period().start_time();
    if (selector.period().end_time() > 0) filter.until_time = selector.period().end_time();
    return filter;
  }
  if (report.parts().empty() || !report.parts().rbegin()->part().has_uid()) return std::nullopt;
  const v1::Part& latest = report.parts().rbegin()->part();
  filter.owner = latest.uid();
  filter.since_time = report.parts(0).part().start_time();
  if (OpenSequences(report).empty()) filter.until_time = latest.end_time();
  return filter;
}

}  // namespace

std::vector<SharedPart> PartQueries::Find(const PartFilter& filter, bool include_closed,
                                          v1::NodeInfo& info) {
  info.set_name(node_name_);
  info.set_version(Version());
  info.set_interval_seconds(live_parts_.interval_seconds());
  const std::vector<SharedPart> open =
      live_parts_.Find(std::bind_front(&PartFilter::Admits, &filter));
  std::map<uint64_t, SharedPart> by_sequence;
  for (const SharedPart& record : open) by_sequence[record->part.sequence()] = record;
  if (include_closed) {
    // A part that closes between the two searches is found twice, and the closed one prevails.
    for (const SharedPart& record : history_.Find(filter, info)) {
      by_sequence[record->part.sequence()] = record;
    }
  } else {
    history_.Find({.limit = 0}, info);  // This only sets the periods that the node has watched.
  }
  std::vector<SharedPart> parts;
  parts.reserve(by_sequence.size());
  for (auto& [sequence, record] : by_sequence) parts.push_back(std::move(record));
  return parts;
}

absl::StatusOr<v1::ListPartsResponse> PartQueries::List(uid_t caller,
                                                        const v1::ListPartsRequest& request) {
  const uid_t owner = request.has_uid() ? request.uid() : caller;
  if ((request.all_users() || owner != caller) && !access_.SeesAll(caller)) return NotYours();
  const uint32_t most = request.details() ? kMaxDetailedParts : kMaxPageSize;
  const uint32_t page_size = request.page_size() == 0 ? most : std::min(request.page_size(), most);
  v1::ListPartsResponse response;
  const std::vector<SharedPart> parts =
      Find({.owner = request.all_users() ? std::nullopt : std::optional(owner),
            .after_sequence = request.after_sequence(),
            .limit = page_size + 1,
            .details = request.details()},
           request.include_closed(), *response.mutable_report()->mutable_node());
  response.set_more(parts.size() > page_size);
  for (size_t i = 0; i < parts.size() && i < page_size; ++i) {
    if (IsEmptyLeftover(parts[i]->part)) continue;
    AddView(parts[i]->part, request.details(), *response.mutable_report());
  }
  WithholdKeptStacks(*response.mutable_report());
  return response;
}

void PartQueries::AddFacts(const v1::Part& part, v1::NodeReport& report) {
  for (v1::Facts& facts : history_.FactsOf(part.job_id())) {
    if (part.has_uid() && facts.uid() == part.uid()) *report.add_facts() = std::move(facts);
  }
}

// Adds the owner's untracked work. The caller must be allowed to see the selector's owner, and the
// report's parts.
void PartQueries::AddUntracked(const v1::JobSelector& selector, v1::NodeReport& report) {
  constexpr size_t kMaxUntrackedParts = 256;
  constexpr int kMaxCommands = 5;
  std::optional<PartFilter> filter = UntrackedFilter(selector, report);
  if (!filter) return;
  v1::UntrackedReport& untracked = *report.mutable_untracked();
  untracked.set_uid(filter->owner.value_or(0));
  filter->limit = kMaxUntrackedParts;
  v1::NodeInfo info;
  for (const SharedPart& record : Find(*filter, /*include_closed=*/true, info)) {
    if (IsTrivialUntracked(record->part)) continue;
    auto& commands = *(*untracked.add_stays() = record->part).mutable_commands();
    commands.erase(commands.begin() + std::min(commands.size(), kMaxCommands), commands.end());
  }
  if (untracked.stays().empty()) return;
  filter->names.clear();
  filter->details = false;
  for (const SharedPart& record : Find(*filter, /*include_closed=*/true, info)) {
    v1::Part& job = *untracked.add_jobs();
    job.set_job_id(record->part.job_id());
    job.set_start_time(record->part.start_time());
    job.set_end_time(record->part.end_time());
  }
}

uint64_t PartQueries::FindPage(PartFilter filter, size_t page_bytes,
                               const std::function<bool(const v1::Part&)>& counts,
                               v1::NodeInfo& info, std::vector<SharedPart>& parts) {
  constexpr size_t kUsualPartBytes = 8 * kKiB;
  filter.limit = std::clamp<size_t>(page_bytes / kUsualPartBytes, 16, 256);
  size_t bytes = 0;
  bool has_more = true;
  const auto is_full = [&] { return bytes >= page_bytes || parts.size() >= kMaxPageSize; };
  while (has_more && !is_full()) {
    std::vector<SharedPart> found = Find(filter, /*include_closed=*/true, info);
    // Parts in memory come on top of the limit, and can be older than stored ones that were not
    // read. So only the latest `limit` of them are known to have no gaps.
    const bool has_all = found.size() < filter.limit;
    for (size_t taken = 0; taken < filter.limit && !found.empty() && !is_full(); ++taken) {
      const v1::Part& part = parts.emplace_back(std::move(found.back()))->part;
      found.pop_back();
      filter.before_sequence = part.sequence();
      if (counts(part)) bytes += part.ByteSizeLong();
    }
    has_more = !has_all || !found.empty();
  }
  std::ranges::reverse(parts);
  return has_more ? filter.before_sequence : 0;
}

void PartQueries::FinishReport(uid_t caller, const v1::GetPartsRequest& request,
                               v1::NodeReport& report) {
  if (!request.kept_stacks()) WithholdKeptStacks(report);
  if (request.processes().open_files() && files_)
    budget_.Charge(caller, files_->AddFiles({caller, access_.SeesAll(caller)}, report));
  AddUntracked(request.jobs(), report);
  if (request.stacks()) stacks_.AddStacksTo(report, caller, request.processes().step());
}

absl::StatusOr<v1::GetPartsResponse> PartQueries::Get(uid_t caller,
                                                      const v1::GetPartsRequest& request) {
  const v1::JobSelector& selector = request.jobs();
  const v1::ProcessQuery* query = request.has_processes() ? &request.processes() : nullptr;
  const bool details = request.details();
  const bool is_first_page = request.before_sequence() == 0;
  ASSIGN_OR_RETURN(PartFilter filter, FilterFor(selector, caller, details));
  if (!is_first_page) filter.before_sequence = request.before_sequence();
  filter.kept_stacks = request.kept_stacks();
  if (filter.kept_stacks) filter.limit = kMaxPartsWithStacks;
  Viewer viewer(caller, access_);
  if (selector.has_uid() && !viewer.MaySeeJobsOf(selector.uid())) return NotYours();
  const auto may_see = std::bind_front(&Viewer::MaySee, &viewer);
  if (is_first_page || query != nullptr)
    RefreshOpenParts(selector, query, filter, viewer, live_parts_);

  v1::GetPartsResponse response;
  v1::NodeReport& report = *response.mutable_report();
  std::vector<SharedPart> records;
  size_t detail_budget = details ? kMaxDetailBytes : 0;
  if (request.page_bytes() == 0) {
    records = Find(filter, /*include_closed=*/true, *report.mutable_node());
  } else {
    response.set_next_before_sequence(
        FindPage(filter, std::min<size_t>(request.page_bytes(), kMaxDetailBytes), may_see,
                 *report.mutable_node(), records));
    if (details) detail_budget = SIZE_MAX;
  }
  bool refused = false;
  std::set<std::string> with_facts;
  size_t byte_budget = kMaxProcessBytes;
  for (const SharedPart& record : records) {
    const v1::Part& part = record->part;
    if (!may_see(part)) {
      refused = refused || part.has_uid();
      if (!part.has_uid() && RanTasks(part)) report.set_unattributed(true);
      continue;
    }
    v1::PartView& view = AddView(part, detail_budget > 0, report);
    detail_budget = Excess(detail_budget, view.ByteSizeLong());
    if (details && part.closed() && with_facts.insert(part.job_id()).second) AddFacts(part, report);
    AddProcessRows(*record, query, viewer, byte_budget, view);
    budget_.Charge(caller, SamplingSecondsOf(*record, query));
  }
  if (refused && report.parts().empty() && is_first_page) return NotYours();
  FinishReport(caller, request, report);
  return response;
}

absl::StatusOr<v1::NodeReport> PartQueries::Overview(uid_t caller,
                                                     const v1::JobSelector& selector) {
  ASSIGN_OR_RETURN(const PartFilter filter, FilterFor(selector, caller, /*details=*/false));
  Viewer viewer(caller, access_);
  if (selector.has_uid() && !viewer.MaySeeJobsOf(selector.uid())) return NotYours();
  v1::NodeReport report;
  for (const SharedPart& record : Find(filter, /*include_closed=*/true, *report.mutable_node())) {
    const v1::Part& part = record->part;
    if (!viewer.MaySee(part)) continue;
    v1::PartView& view = AddView(part, /*details=*/false, report);
    view.mutable_part()->clear_rank_work();
    if (part.closed()) continue;
    *view.mutable_timeline_digest() =
        DigestOf(part.timeline(), part.has_first_oom_kill() ? &part.first_oom_kill() : nullptr);
    if (record->last_census == nullptr) continue;
    // The nodes count at different moments, so a rank that is starting would seem to have exited.
    v1::ProcessCensus& census = *view.mutable_census() = *record->last_census;
    census.clear_ranks();
    census.clear_stuck_wait_channel();
  }
  WithholdKeptStacks(report);
  AddUntracked(selector, report);
  return report;
}

absl::StatusOr<v1::NodeReport> PartQueries::WatchedReport(uid_t caller,
                                                          const v1::WatchPartsRequest& request,
                                                          bool with_timelines) {
  if (request.overview()) return Overview(caller, request.jobs());
  v1::GetPartsRequest question;
  *question.mutable_jobs() = request.jobs();
  if (request.has_processes()) *question.mutable_processes() = request.processes();
  question.set_details(request.details() || with_timelines);
  ASSIGN_OR_RETURN(v1::GetPartsResponse answer, Get(caller, question));
  for (v1::PartView& view : *answer.mutable_report()->mutable_parts()) {
    if (!request.details()) view.mutable_part()->clear_commands();
    if (!request.details()) view.mutable_part()->clear_phases();
  }
  return std::move(*answer.mutable_report());
}

absl::Status PartQueries::Watch(uid_t caller, const v1::WatchPartsRequest& request,
                                const Watcher& watcher) {
  constexpr double kMaxPeriodSeconds = 86400;
  if (!(request.period_seconds() >= 0 && request.period_seconds() <= kMaxPeriodSeconds)) {
    return absl::InvalidArgumentError("the time between updates must be between 0 and a day");
  }
  v1::WatchPartsResponse response;
  double timeline_uptime = 0;
  while (true) {
    std::optional<Timed> timed(std::in_place, OperationName{"rpc", "WatchParts"});
    std::optional<CallBudget::Meter> meter(std::in_place, budget_, caller);
    const LiveParts::Progress sent = live_parts_.progress();
    const bool timeline_is_due =
        request.timeline_period_seconds() > 0 && Uptime() >= timeline_uptime;
    if (timeline_is_due)
      timeline_uptime =
          Uptime() + request.timeline_period_seconds() - live_parts_.interval_seconds() / 2;
    ASSIGN_OR_RETURN(*response.mutable_report(), WatchedReport(caller, request, timeline_is_due));
    timed.reset();
    if (!watcher.send(response)) return absl::OkStatus();
    meter.reset();

    const uint64_t ticks = TicksToWait(request, live_parts_.interval_seconds());
    // Among thousands of jobs, one ends all the time, and must not bring the next frame forward.
    const v1::NodeReport& awaited =
        request.overview() ? v1::NodeReport::default_instance() : response.report();
    if (const std::optional<absl::Status> end = AwaitNextAnswer(sent, ticks, awaited, watcher))
      return *end;
    while (!budget_.Admit(caller).ok()) {
      if (const std::optional<absl::Status> end =
              AwaitNextAnswer(live_parts_.progress(), 1, awaited, watcher))
        return *end;
    }
  }
}

std::optional<absl::Status> PartQueries::AwaitNextAnswer(LiveParts::Progress sent, uint64_t ticks,
                                                         const v1::NodeReport& report,
                                                         const Watcher& watcher) const {
  const std::vector<uint64_t> open = OpenSequences(report);
  const auto was_open = [&open](const v1::Part& part) {
    return std::ranges::binary_search(open, part.sequence());
  };
  for (LiveParts::Progress now = sent; now.ticks < sent.ticks + ticks;) {
    now = live_parts_.AwaitProgress(now, 1);
    if (live_parts_.closed())
      return absl::UnavailableError("the monitoring service jobtopd is stopping; try again soon");
    if (watcher.cancelled()) return absl::OkStatus();
    // The end of a job is reported at once.
    if (now.closings != sent.closings && live_parts_.Find(was_open).size() < open.size()) break;
  }
  return std::nullopt;
}

}  // namespace jobtop

#include "daemon/archive/tables/stored_jobs.h"

#include <algorithm>
#include <cmath>

#include "common/status.h"
#include "daemon/archive/tables/record_rows.h"
#include "daemon/records/packing.h"
#include "gather/gather_runs.h"

namespace jobtop {
namespace {

// A complete_since_time that never comes, because the archive knows only of past periods in which a
// node was watched.
constexpr double kNeverTime = 1e12;

// The sources for GatherRuns in the archive, which has nobody to ask but itself.
class OwnRecords final : public JobSources {
 public:
  explicit OwnRecords(StoredJobs& jobs) : jobs_(jobs) {}

  absl::StatusOr<std::vector<NodeAnswer>> AskArchive(
      const std::vector<std::string>& job_ids) override {
    return jobs_.Answers(job_ids.front(), std::nullopt);
  }

 private:
  StoredJobs& jobs_;
};

struct Span {
  double start_time = 0;
  double end_time = 0;

  Span With(const Span& other) const {
    return {std::min(start_time, other.start_time), std::max(end_time, other.end_time)};
  }
  bool Overlaps(const auto& record) const {
    return record.start_time() <= end_time && record.end_time() >= start_time;
  }
};

// Makes a node missing from the attempts in which it has a damaged part. Its other parts of them
// would pass for the whole, and its periods would make it seem idle.
void HideDamagedTime(const Span& damaged, const std::vector<v1::Facts>& attempts,
                     v1::NodeReport& report) {
  Span hidden = damaged;
  for (const v1::Facts& facts : attempts) {
    if (damaged.Overlaps(facts)) hidden = hidden.With({facts.start_time(), facts.end_time()});
  }
  auto& parts = *report.mutable_parts();
  parts.erase(
      std::remove_if(parts.begin(), parts.end(),
                     [&hidden](const v1::PartView& view) { return hidden.Overlaps(view.part()); }),
      parts.end());
  // A period also vouches for an attempt that began up to a second before it.
  auto& periods = *report.mutable_node()->mutable_complete_periods();
  for (v1::Period& period : periods) {
    if (hidden.Overlaps(period)) period.set_start_time(hidden.end_time + 2);
  }
  periods.erase(std::remove_if(periods.begin(), periods.end(),
                               [](const v1::Period& period) {
                                 return period.start_time() > period.end_time();
                               }),
                periods.end());
}

}  // namespace

// One call of StoredJobs::Answers.
class StoredJobs::AnswerBuilder {
 public:
  AnswerBuilder(StoredJobs& jobs, const std::string& job_id, std::optional<uid_t> only_owner)
      : jobs_(jobs), job_id_(job_id), only_owner_(only_owner) {}

  absl::StatusOr<std::vector<NodeAnswer>> Build(const Job& job) && {
    std::vector<v1::Facts> attempts;
    for (const v1::Facts& facts : job.attempts) {
      if (IsAnothers(facts.uid())) continue;
      attempts.push_back(facts);
      Cover(facts.start_time(), facts.end_time());
      for (const std::string& host : facts.hosts()) {
        hosts_.emplace(ShortName(host), host);
        nodes_[host];
      }
    }
    for (const PackedPart& packed : job.parts) AddPart(packed);
    if (only_owner_ && !owner_ && attempts.empty()) {
      if (!has_others_) return std::vector<NodeAnswer>();
      return absl::PermissionDeniedError(
          "a job is shown only to its owner, root and support staff");
    }
    std::vector<NodeAnswer> answers;
    for (auto& [name, node] : nodes_) {
      v1::NodeReport& report = node.report;
      report.mutable_node()->set_name(name);
      report.mutable_node()->set_complete_since_time(kNeverTime);
      AddPeriodsTo(*report.mutable_node());
      if (node.damaged) HideDamagedTime(*node.damaged, attempts, report);
      RETURN_IF_ERROR(AddUntracked(report));
      if (answers.empty()) report.mutable_facts()->Assign(attempts.begin(), attempts.end());
      answers.push_back({.name = name, .report = std::move(report)});
    }
    return answers;
  }

 private:
  struct Node {
    v1::NodeReport report;
    std::optional<Span> damaged;  // Covers the parts that cannot be read.
  };

  void Cover(double start, double end) {
    start_ = std::min(start_, start);
    end_ = std::max(end_, end);
  }

  bool IsAnothers(int64_t uid) {
    const bool is_anothers = only_owner_ && uid != *only_owner_;
    has_others_ = has_others_ || is_anothers;
    return is_anothers;
  }

  // The scheduler's name for a node, which may differ from the node's own in its domain.
  const std::string& HostOf(const std::string& node) const {
    const auto host = hosts_.find(ShortName(node));
    return nodes_.contains(node) || host == hosts_.end() ? node : host->second;
  }

  void AddPart(const PackedPart& packed) {
    if (packed.uid && IsAnothers(*packed.uid)) return;
    if (packed.uid) owner_ = *packed.uid;
    Node& node = nodes_[HostOf(packed.node)];
    v1::Part part;
    if (!UnpackPart(packed.record, part).ok()) {
      const double found_time = static_cast<double>(packed.sequence) / kPartsTable.units_per_second;
      const Span span{std::min(found_time, packed.end_time), packed.end_time};
      node.damaged = node.damaged.value_or(span).With(span);
      jobs_.NoteDamage(job_id_, packed.end_time);
      return;
    }
    if (!part.closed() && !packed.is_renewed) CloseAsInterrupted(part);
    Cover(part.start_time(), part.end_time());
    *node.report.add_parts()->mutable_part() = std::move(part);
  }

  void AddPeriodsTo(v1::NodeInfo& node) const {
    const auto found = jobs_.periods_.find(ShortName(node.name()));
    if (found == jobs_.periods_.end()) return;
    for (const NodePeriod& each : found->second) {
      // Two nodes that differ only in their domain do not vouch for each other.
      const bool is_same_node =
          each.name == node.name() || each.name == found->first ||
          std::ranges::count(found->second, node.name(), &NodePeriod::name) == 0;
      if (!is_same_node || each.start_time > end_ || each.end_time < start_) continue;
      v1::Period& period = *node.add_complete_periods();
      period.set_start_time(each.start_time);
      period.set_end_time(each.end_time);
    }
  }

  // Reads a part that is not the job's own.
  bool UnpackNeighbour(const Database::Row& row, v1::Part& part) {
    if (UnpackPart(row.Bytes(0), part).ok()) return true;
    jobs_.NoteDamage(row.Text(1), row.Real(2));
    return false;
  }

  absl::Status AddUntracked(v1::NodeReport& report) {
    if (!owner_) return absl::OkStatus();
    v1::UntrackedReport& untracked = *report.mutable_untracked();
    untracked.set_uid(*owner_);
    const std::string id = UntrackedId(*owner_, report.node().name());
    if (!jobs_.untracked_ids_.contains(id)) return absl::OkStatus();
    const auto last_sequence =
        static_cast<int64_t>(std::clamp(end_ + 60, 0.0, kNeverTime) * kPartsTable.units_per_second);
    std::string node;
    RETURN_IF_ERROR(jobs_.database_.Run(
        "SELECT record, job_id, end_time, node FROM parts WHERE job_id = ?1 AND +cluster = ?2 AND "
        "end_time >= ?3 AND "
        "sequence <= ?4 ORDER BY end_time LIMIT 256",
        {id, jobs_.cluster_, start_, last_sequence}, [&](const Database::Row& row) {
          if (v1::Part stay; UnpackNeighbour(row, stay)) *untracked.add_stays() = std::move(stay);
          node = row.Text(3);
        }));
    if (untracked.stays().empty()) return absl::OkStatus();
    return jobs_.database_.Run(
        "SELECT record, job_id, end_time FROM parts WHERE node = ?1 AND uid = ?2 AND +cluster = ?3 "
        "AND end_time >= "
        "?4 AND sequence <= ?5 AND job_id <> ?6 ORDER BY end_time LIMIT 256",
        {node, *owner_, jobs_.cluster_, start_, last_sequence, id}, [&](const Database::Row& row) {
          v1::Part whole;
          if (!UnpackNeighbour(row, whole)) return;
          v1::Part& job = *untracked.add_jobs();
          job.set_job_id(whole.job_id());
          job.set_start_time(whole.start_time());
          job.set_end_time(whole.end_time());
        });
  }

  StoredJobs& jobs_;
  const std::string& job_id_;
  const std::optional<uid_t> only_owner_;
  bool has_others_ = false;
  std::map<std::string, std::string> hosts_;  // The scheduler's names, by their ShortName.
  std::map<std::string, Node> nodes_;
  std::optional<uid_t> owner_;  // The owner of the latest part.
  double start_ = INFINITY;
  double end_ = 0;
};

void StoredJobs::NoteDamage(const std::string& job_id, double end_time) {
  double& latest = damaged_.try_emplace(job_id, end_time).first->second;
  latest = std::max(latest, end_time);
}

void StoredJobs::Clear() {
  jobs_.clear();
  periods_.clear();
  untracked_ids_.clear();
}

absl::Status StoredJobs::Load(const std::set<std::string>& job_ids) {
  Clear();
  return Add(job_ids);
}

absl::Status StoredJobs::LoadWhatIsReadable(const std::set<std::string>& job_ids, double now) {
  if (absl::Status status = Load(job_ids); !absl::IsDataLoss(status)) return status;
  Clear();
  for (const std::string& job_id : job_ids) {
    absl::Status status = Add({job_id});
    if (absl::IsDataLoss(status))
      NoteDamage(job_id, now);
    else if (!status.ok())
      return status;
  }
  return absl::OkStatus();
}

absl::Status StoredJobs::AddRecords(const std::set<std::string>& job_ids,
                                    std::map<std::string, Job>& jobs) {
  RETURN_IF_ERROR(database_.RunForKeys(
      "SELECT job_id, end_time, record FROM facts WHERE +cluster = ?1 AND job_id IN ({})",
      {cluster_}, job_ids, [&](const Database::Row& row) {
        if (v1::Facts facts; UnpackRecord(row.Bytes(2), facts).ok())
          jobs[row.Text(0)].attempts.push_back(std::move(facts));
        else
          NoteDamage(row.Text(0), row.Real(1));
      }));
  RETURN_IF_ERROR(
      database_.RunForKeys("SELECT job_id, node, sequence, uid, end_time, renewed_time, record "
                           "FROM parts WHERE +cluster = ?1 AND job_id IN ({})",
                           {cluster_}, job_ids, [&jobs](const Database::Row& row) {
                             jobs[row.Text(0)].parts.push_back({.node = row.Text(1),
                                                                .sequence = row.Integer(2),
                                                                .uid = row.IntegerOrNull(3),
                                                                .end_time = row.Real(4),
                                                                .is_renewed = !row.IsNull(5),
                                                                .record = row.Text(6)});
                           }));
  // A run's digest must not depend on the order in which an engine gives its rows.
  for (auto& [job_id, job] : jobs) {
    std::ranges::sort(job.attempts, {}, &v1::Facts::start_time);
    std::ranges::sort(job.parts, {}, [](const PackedPart& part) {
      return std::tie(part.end_time, part.sequence, part.node);
    });
  }
  return absl::OkStatus();
}

absl::Status StoredJobs::Add(const std::set<std::string>& job_ids) {
  std::map<std::string, Job> jobs;
  RETURN_IF_ERROR(AddRecords(job_ids, jobs));
  std::set<std::string> all_nodes;
  std::set<std::string> untracked_ids;
  double since_time = INFINITY;
  for (const auto& [job_id, job] : jobs) {
    std::set<std::string> nodes;
    std::set<int64_t> owners;
    for (const v1::Facts& facts : job.attempts) {
      for (const std::string& host : facts.hosts()) nodes.insert(ShortName(host));
      since_time = std::min(since_time, facts.start_time());
    }
    for (const PackedPart& part : job.parts) {
      nodes.insert(ShortName(part.node));
      if (part.uid) owners.insert(*part.uid);
      since_time = std::min(since_time, part.end_time);
    }
    for (const int64_t owner : owners) {
      for (const std::string& node : nodes) untracked_ids.insert(UntrackedId(owner, node));
    }
    all_nodes.merge(nodes);
  }
  ASSIGN_OR_RETURN(PeriodsOfNodes periods, ReadPeriods(database_, cluster_, all_nodes, since_time));
  RETURN_IF_ERROR(database_.RunForKeys(
      "SELECT DISTINCT job_id FROM parts WHERE job_id IN ({})", {}, untracked_ids,
      [this](const Database::Row& row) { untracked_ids_.insert(row.Text(0)); }));
  for (auto& [node, list] : periods) {
    if (list.size() > periods_[node].size()) periods_[node] = std::move(list);
  }
  jobs_.merge(jobs);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NodeAnswer>> StoredJobs::Answers(const std::string& job_id,
                                                            std::optional<uid_t> owner) {
  const auto found = jobs_.find(job_id);
  if (found == jobs_.end()) return std::vector<NodeAnswer>();
  return AnswerBuilder(*this, job_id, owner).Build(found->second);
}

absl::StatusOr<std::vector<v1::Run>> StoredJobs::Runs(const std::string& job_id) {
  OwnRecords sources(*this);
  GatheredRuns gathered =
      GatherRuns({.job = {.node_id = job_id}, .every_submission = true}, sources);
  RETURN_IF_ERROR(gathered.archive);
  std::erase_if(gathered.runs, [](const v1::Run& run) { return !run.facts().has_end_time(); });
  return std::move(gathered.runs);
}

bool StoredJobs::HasReportedSince(const std::string& host, double time) const {
  const auto found = periods_.find(ShortName(host));
  return found != periods_.end() &&
         std::ranges::any_of(found->second,
                             [time](const NodePeriod& period) { return period.end_time >= time; });
}

}  // namespace jobtop

#include "daemon/archive/stored_runs.h"

#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "daemon/records/packing.h"
#include "gather/gather_runs.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

// A complete_since_time that never comes, because the archive knows only of past periods in which a
// node was watched.
constexpr double kNeverTime = 1e12;

// Builds the answers for LoadRecords.
class StoredAnswers {
 public:
  StoredAnswers(Sqlite& database, std::optional<uid_t> only_owner)
      : database_(database), only_owner_(only_owner) {}

  absl::StatusOr<std::vector<NodeAnswer>> Load(const std::string& job_id) {
    std::vector<v1::Facts> attempts;
    absl::Status parsed;
    RETURN_IF_ERROR(database_.Run(
        "SELECT record FROM facts WHERE job_id = ?", {job_id}, [&](const Sqlite::Row& row) {
          parsed.Update(ParseRecord(row.Bytes(0), attempts.emplace_back()));
        }));
    RETURN_IF_ERROR(database_.Run("SELECT node, renewed_time, record FROM parts WHERE job_id = ?",
                                  {job_id},
                                  [&](const Sqlite::Row& row) { parsed.Update(AddPart(row)); }));
    RETURN_IF_ERROR(parsed);
    std::erase_if(attempts, [this](const v1::Facts& facts) { return IsAnothers(facts.uid()); });
    if (only_owner_ && !owner_ && attempts.empty()) {
      if (!has_others_) return std::vector<NodeAnswer>();
      return absl::PermissionDeniedError(
          "a job is shown only to its owner, root and support staff");
    }
    std::map<std::string, std::string> names;
    for (const v1::Facts& facts : attempts) {
      for (const std::string& host : facts.hosts())
        reports_[names.emplace(ShortName(host), host).first->first];
      Cover(facts.start_time(), facts.end_time());
    }
    std::vector<NodeAnswer> answers;
    for (auto& [node, report] : reports_) {
      RETURN_IF_ERROR(AddSurroundings(node, report));
      if (answers.empty()) report.mutable_facts()->Assign(attempts.begin(), attempts.end());
      const std::string name = names.contains(node) ? names[node] : node;
      report.mutable_node()->set_name(name);
      answers.push_back({.name = name, .report = std::move(report)});
    }
    return answers;
  }

 private:
  void Cover(double start, double end) {
    start_ = std::min(start_, start);
    end_ = std::max(end_, end);
  }

  bool IsAnothers(uid_t uid) {
    const bool is_anothers = only_owner_ && uid != *only_owner_;
    has_others_ = has_others_ || is_anothers;
    return is_anothers;
  }

  absl::Status AddPart(const Sqlite::Row& row) {
    v1::Part part;
    RETURN_IF_ERROR(ParseRecord(row.Bytes(2), part));
    if (part.has_uid() && IsAnothers(part.uid())) return absl::OkStatus();
    if (!part.closed() && row.IsNull(1)) CloseAsInterrupted(part);
    if (part.has_uid() && part.end_time() >= owner_time_) {
      owner_ = part.uid();
      owner_time_ = part.end_time();
    }
    Cover(part.start_time(), part.end_time());
    *reports_[std::string(row.Bytes(0))].add_parts()->mutable_part() = std::move(part);
    return absl::OkStatus();
  }

  absl::Status AddSurroundings(const std::string& node, v1::NodeReport& report) {
    report.mutable_node()->set_complete_since_time(kNeverTime);
    RETURN_IF_ERROR(
        database_.Run("SELECT start_time, end_time FROM periods WHERE node = ? AND start_time <= ? "
                      "AND end_time >= ?",
                      {node, end_, start_}, [&report](const Sqlite::Row& row) {
                        v1::Period& period = *report.mutable_node()->add_complete_periods();
                        period.set_start_time(row.Real(0));
                        period.set_end_time(row.Real(1));
                      }));
    if (!owner_) return absl::OkStatus();
    v1::UntrackedReport& untracked = *report.mutable_untracked();
    untracked.set_uid(*owner_);
    absl::Status parsed;
    const std::string id = absl::StrCat(kUntracked, " ", *owner_, " ", node);
    // A sequence number is about the time, in microseconds, at which its part was found.
    const double last_sequence = (end_ + 60) * 1e6;
    RETURN_IF_ERROR(database_.Run(
        "SELECT record FROM parts WHERE job_id = ? AND end_time >= ? AND sequence <= ? ORDER BY "
        "end_time LIMIT 256",
        {id, start_, last_sequence}, [&](const Sqlite::Row& row) {
          parsed.Update(ParseRecord(row.Bytes(0), *untracked.add_stays()));
        }));
    if (untracked.stays().empty()) return parsed;
    RETURN_IF_ERROR(database_.Run(
        "SELECT record FROM parts WHERE node = ? AND uid = ? AND end_time >= ? AND sequence <= ? "
        "AND job_id <> ? LIMIT 256",
        {node, int64_t{*owner_}, start_, last_sequence, id}, [&](const Sqlite::Row& row) {
          v1::Part whole;
          parsed.Update(ParseRecord(row.Bytes(0), whole));
          v1::Part& job = *untracked.add_jobs();
          job.set_job_id(whole.job_id());
          job.set_start_time(whole.start_time());
          job.set_end_time(whole.end_time());
        }));
    return parsed;
  }

  Sqlite& database_;
  const std::optional<uid_t> only_owner_;
  bool has_others_ = false;
  std::map<std::string, v1::NodeReport> reports_;
  std::optional<uid_t> owner_;  // The owner of the latest part.
  double owner_time_ = 0;
  double start_ = INFINITY;
  double end_ = 0;
};

// The sources for GatherRuns in the archive, which has nobody to ask but itself.
class OwnRecords final : public JobSources {
 public:
  explicit OwnRecords(Sqlite& database) : database_(database) {}

  absl::StatusOr<std::vector<NodeAnswer>> AskArchive(
      const std::vector<std::string>& job_ids) override {
    return LoadRecords(database_, job_ids.front(), std::nullopt);
  }

 private:
  Sqlite& database_;
};

}  // namespace

std::string ShortName(const std::string& host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
  return is_address ? host : host.substr(0, host.find('.'));
}

absl::StatusOr<std::vector<NodeAnswer>> LoadRecords(Sqlite& database, const std::string& job_id,
                                                    std::optional<uid_t> owner) {
  return StoredAnswers(database, owner).Load(job_id);
}

absl::StatusOr<std::vector<v1::Run>> JoinRuns(Sqlite& database, const std::string& job_id) {
  OwnRecords sources(database);
  GatheredRuns gathered =
      GatherRuns({.job = {.node_id = job_id}, .every_submission = true}, sources);
  RETURN_IF_ERROR(gathered.archive);
  std::erase_if(gathered.runs, [](const v1::Run& run) { return !run.facts().has_end_time(); });
  return std::move(gathered.runs);
}

}  // namespace jobtop

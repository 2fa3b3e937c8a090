#include "daemon/archive/tables/unsettled_runs.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/status.h"
#include "daemon/records/packing.h"
#include "jobtop/v1/node_service.pb.h"
#include "model/job_states.h"

namespace jobtop {
namespace {

constexpr int kMostTries = 12;

// A job's first node is given a moment to send the facts itself.
constexpr double kFirstWaitSeconds = 5;

}  // namespace

UnsettledJobs::UnsettledJobs(ClusterId cluster, double interval_seconds, double now)
    : cluster_(cluster),
      due_time_(now + std::min(interval_seconds, kFirstWaitSeconds)),
      oldest_time_(now - kLongestUnsettledSeconds) {}

void UnsettledJobs::Note(const std::string& job_id, const std::vector<v1::Run>& runs) {
  v1::NodeReport outlines;
  for (const v1::Run& run : runs) {
    const v1::Facts& facts = run.facts();
    if ((!run.facts_inferred() && HasKnownEnding(facts.state())) || facts.end_time() < oldest_time_)
      continue;
    v1::Facts& outline = *outlines.add_facts();
    outline.set_scheduler(facts.scheduler());
    outline.set_job_id(facts.job_id());
    outline.set_start_time(facts.start_time());
    outline.set_end_time(facts.end_time());
    if (facts.has_uid()) outline.set_uid(facts.uid());
  }
  if (outlines.facts().empty()) {
    settled_.insert(job_id);
    return;
  }
  unsettled_.push_back({.job_id = job_id,
                        .end_time = outlines.facts().rbegin()->end_time(),
                        .record = outlines.SerializeAsString()});
}

absl::Status UnsettledJobs::Write(Database& database) const {
  RETURN_IF_ERROR(database.RunForKeys(
      "DELETE FROM unsettled WHERE +cluster = ?1 AND job_id IN ({})", {cluster_}, settled_));
  std::vector<Database::Values> rows;
  rows.reserve(unsettled_.size());
  for (const Unsettled& job : unsettled_)
    rows.push_back({job.job_id, cluster_, job.end_time, 0, due_time_, job.record});
  return database.RunOver(
      "INSERT INTO unsettled VALUES {} ON CONFLICT (job_id, cluster) DO UPDATE SET end_time = "
      "excluded.end_time, record = excluded.record",
      rows);
}

absl::StatusOr<std::vector<v1::Facts>> PickDueRuns(Database& database, ClusterId cluster,
                                                   size_t most, double interval_seconds,
                                                   double now) {
  std::vector<v1::Facts> runs;
  std::map<int, std::set<std::string>> jobs_of_tries;
  // Jobs that the scheduler does not know must not crowd out new ones.
  RETURN_IF_ERROR(
      database.Run("SELECT job_id, tries, record FROM unsettled WHERE +cluster = ?1 AND tries < ?2 "
                   "AND due_time <= ?3 ORDER BY tries, due_time LIMIT ?4",
                   {cluster, kMostTries, now, most}, [&](const Database::Row& row) {
                     jobs_of_tries[static_cast<int>(row.Integer(1))].insert(row.Text(0));
                     if (v1::NodeReport outlines; ParseRecord(row.Bytes(2), outlines).ok())
                       runs.insert(runs.end(), outlines.facts().begin(), outlines.facts().end());
                   }));
  for (const auto& [tries, job_ids] : jobs_of_tries) {
    RETURN_IF_ERROR(database.RunForKeys(
        "UPDATE unsettled SET tries = ?1, due_time = ?2 WHERE +cluster = ?3 AND job_id IN ({})",
        {tries + 1, now + std::ldexp(interval_seconds, tries), cluster}, job_ids));
  }
  return runs;
}

absl::Status RenewTries(Database& database, double now) {
  return database.Run("UPDATE unsettled SET tries = 0, due_time = ?1 WHERE tries > 0", {now});
}

absl::Status ForgetUnsettledBefore(Database& database, double time) {
  return database.Run("DELETE FROM unsettled WHERE end_time < ?1", {time});
}

}  // namespace jobtop

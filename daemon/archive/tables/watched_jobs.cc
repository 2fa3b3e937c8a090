#include "daemon/archive/tables/watched_jobs.h"

#include "common/status.h"
#include "daemon/archive/tables/deliveries.h"

namespace jobtop {

absl::Status WatchJobs(Database& database, ClusterId cluster,
                       const std::set<std::string>& with_news, const std::set<std::string>& others,
                       double now) {
  const auto add = [&](const std::set<std::string>& job_ids, const std::string& on_conflict) {
    std::vector<Database::Values> rows;
    rows.reserve(job_ids.size());
    for (const std::string& job_id : job_ids) rows.push_back({job_id, cluster, now, now});
    return database.RunOver(
        "INSERT INTO watched VALUES {} ON CONFLICT (job_id, cluster) " + on_conflict, rows);
  };
  RETURN_IF_ERROR(
      add(with_news, "DO UPDATE SET due_time = excluded.due_time, mark_time = excluded.mark_time"));
  return add(others, "DO NOTHING");
}

absl::StatusOr<std::vector<WatchedJob>> FindDueJobs(Database& database, size_t most, double now) {
  std::vector<WatchedJob> jobs;
  RETURN_IF_ERROR(database.Run(
      "SELECT cluster, job_id, mark_time FROM watched WHERE due_time <= ?1 ORDER BY due_time LIMIT "
      "?2",
      {now, most}, [&jobs](const Database::Row& row) {
        jobs.push_back(
            {.cluster = row.Integer(0), .job_id = row.Text(1), .mark_time = row.Real(2)});
      }));
  return jobs;
}

absl::Status SetDueTime(Database& database, const WatchedJob& job, std::optional<double> time) {
  const std::string condition = " WHERE job_id = ?1 AND cluster = ?2 AND mark_time = ?3";
  if (!time)
    return database.Run("DELETE FROM watched" + condition,
                        {job.job_id, job.cluster, job.mark_time});
  return database.Run("UPDATE watched SET due_time = ?4" + condition,
                      {job.job_id, job.cluster, job.mark_time, *time});
}

absl::Status ForgetWatchedJobs(Database& database, double time) {
  return database.Run("DELETE FROM watched WHERE due_time < ?1", {time});
}

absl::StatusOr<std::vector<PastAlert>> ReadPastAlerts(Database& database, const WatchedJob& job,
                                                      bool is_dry) {
  std::vector<PastAlert> alerts;
  RETURN_IF_ERROR(database.Run(
      "SELECT kind, seen_time, alerts.made_time, due_time, sent_time FROM alerts LEFT JOIN "
      "deliveries ON name = id AND channel = ?4 AND deliveries.is_dry = ?3 WHERE job_id = ?1 AND "
      "+alerts.cluster = ?2 AND alerts.is_dry = ?3",
      {job.job_id, job.cluster, is_dry, static_cast<int>(AlertChannel::kCommand)},
      [&alerts](const Database::Row& row) {
        PastAlert& alert = alerts.emplace_back(PastAlert{
            .kind = static_cast<v1::EventKind>(row.Integer(0)), .seen_time = row.Real(1)});
        if (row.IsNull(3)) alert.told_time = row.RealOrNull(4).value_or(row.Real(2));
      }));
  return alerts;
}

absl::Status AddAlert(Database& database, const WatchedJob& job, const AlertRow& alert, bool is_dry,
                      double now) {
  return database.Run(
      "INSERT INTO alerts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO NOTHING",
      {alert.id, is_dry, job.cluster, job.job_id, alert.display_id, static_cast<int>(alert.kind),
       alert.seen_time, now, alert.mail});
}

absl::StatusOr<std::vector<std::string>> JobsOfMail(Database& database, const std::string& mail,
                                                    bool is_dry, double made_time) {
  std::vector<std::string> ids;
  RETURN_IF_ERROR(database.Run(
      "SELECT DISTINCT display_id FROM alerts WHERE mail = ?1 AND is_dry = ?2 AND kind IN (SELECT "
      "kind FROM alerts WHERE mail = ?1 AND is_dry = ?2 AND +made_time = ?3)",
      {mail, is_dry, made_time}, [&ids](const Database::Row& row) { ids.push_back(row.Text(0)); }));
  return ids;
}

absl::Status ForgetAlerts(Database& database, double time) {
  RETURN_IF_ERROR(
      database.Run("DELETE FROM alerts WHERE made_time < ?1 AND NOT EXISTS (SELECT 1 FROM watched "
                   "WHERE watched.job_id = alerts.job_id AND watched.cluster = alerts.cluster)",
                   {time}));
  return database.Run(
      "DELETE FROM deliveries WHERE made_time < ?1 AND NOT EXISTS (SELECT 1 FROM alerts WHERE mail "
      "= deliveries.name)",
      {time});
}

}  // namespace jobtop

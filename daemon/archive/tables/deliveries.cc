#include "daemon/archive/tables/deliveries.h"

#include "common/status.h"

namespace jobtop {
namespace {

int ChannelNumber(Outbox outbox) { return static_cast<int>(outbox.channel); }

}  // namespace

absl::Status AddDelivery(Database& database, const Delivery& delivery, double due_time) {
  return database.Run(
      "INSERT INTO deliveries VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, NULL, 0, ?8) ON CONFLICT (name, "
      "channel, is_dry) DO UPDATE SET made_time = ?6, due_time = ?7, failures = 0, record = ?8 "
      "WHERE deliveries.due_time IS NULL AND deliveries.sent_time IS NULL",
      {delivery.name, ChannelNumber(delivery.outbox), delivery.outbox.is_dry, delivery.cluster,
       delivery.uid, delivery.made_time, due_time, delivery.record});
}

absl::StatusOr<std::optional<Delivery>> FindDueDelivery(Database& database, Outbox outbox,
                                                        double now) {
  std::optional<Delivery> delivery;
  RETURN_IF_ERROR(database.Run(
      "SELECT name, cluster, uid, made_time, failures, record FROM deliveries WHERE channel = ?1 "
      "AND is_dry = ?2 AND due_time <= ?3 ORDER BY due_time, name LIMIT 1",
      {ChannelNumber(outbox), outbox.is_dry, now}, [&](const Database::Row& row) {
        delivery = {.outbox = outbox,
                    .name = row.Text(0),
                    .cluster = row.Integer(1),
                    .uid = static_cast<uid_t>(row.Integer(2)),
                    .made_time = row.Real(3),
                    .failures = row.Integer(4),
                    .record = row.Text(5)};
      }));
  return delivery;
}

absl::Status PostponeDelivery(Database& database, const Delivery& delivery, double due_time) {
  return database.Run(
      "UPDATE deliveries SET failures = ?4, due_time = ?5 WHERE name = ?1 AND channel = ?2 AND "
      "is_dry = ?3",
      {delivery.name, ChannelNumber(delivery.outbox), delivery.outbox.is_dry, delivery.failures,
       due_time});
}

absl::Status EndDelivery(Database& database, const Delivery& delivery,
                         std::optional<double> sent_time) {
  return database.Run(
      "UPDATE deliveries SET failures = ?4, due_time = NULL, sent_time = ?5, record = ?6 WHERE "
      "name = ?1 AND channel = ?2 AND is_dry = ?3",
      {delivery.name, ChannelNumber(delivery.outbox), delivery.outbox.is_dry, delivery.failures,
       sent_time, absl::string_view("")});
}

absl::Status DropWaitingMail(Database& database, const std::string& name, bool is_dry) {
  return database.Run(
      "DELETE FROM deliveries WHERE name = ?1 AND channel = ?2 AND is_dry = ?3 AND sent_time IS "
      "NULL",
      {name, static_cast<int>(AlertChannel::kMail), is_dry});
}

absl::StatusOr<int64_t> CountFailing(Database& database, Outbox outbox, double time) {
  return database.Number(
      "SELECT count(*) FROM deliveries WHERE failures > 0 AND made_time >= ?1 AND +channel = ?2 "
      "AND +is_dry = ?3",
      {time, ChannelNumber(outbox), outbox.is_dry});
}

absl::StatusOr<int64_t> CountSentLike(Database& database, const Delivery& delivery, double time) {
  return database.Number(
      "SELECT count(*) FROM deliveries WHERE uid = ?1 AND sent_time >= ?2 AND +channel = ?3 AND "
      "+is_dry = ?4 AND +cluster = ?5",
      {delivery.uid, time, ChannelNumber(delivery.outbox), delivery.outbox.is_dry,
       delivery.cluster});
}

absl::Status SetRefusesMail(Database& database, ClusterId cluster, uid_t uid, bool refuses) {
  return database.Run(refuses ? "INSERT INTO mail_refusals VALUES (?1, ?2) ON CONFLICT DO NOTHING"
                              : "DELETE FROM mail_refusals WHERE uid = ?1 AND cluster = ?2",
                      {uid, cluster});
}

absl::StatusOr<std::set<uid_t>> ReadMailRefusals(Database& database, ClusterId cluster) {
  std::set<uid_t> uids;
  RETURN_IF_ERROR(database.Run("SELECT uid FROM mail_refusals WHERE cluster = ?1", {cluster},
                               [&uids](const Database::Row& row) { uids.insert(row.Integer(0)); }));
  return uids;
}

}  // namespace jobtop

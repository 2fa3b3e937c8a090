// The alerts that are to be sent, or have been, and the users who want no mail.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/archive/tables/schema.h"
#include "daemon/records/database.h"

namespace jobtop {

// The database holds these numbers.
enum class AlertChannel { kCommand = 0, kMail = 1 };

// What a dry run has logged does not count as sent, so each channel has two outboxes.
struct Outbox {
  AlertChannel channel = AlertChannel::kCommand;
  bool is_dry = false;
};

struct Delivery {
  Outbox outbox;
  std::string name;
  ClusterId cluster = kNoCluster;
  uid_t uid = 0;
  double made_time = 0;
  int64_t failures = 0;
  std::string record;
};

// Does nothing if a delivery of that name is waiting, or has been sent.
absl::Status AddDelivery(Database& database, const Delivery& delivery, double due_time);

// Returns the delivery that has been due the longest, if any is due.
absl::StatusOr<std::optional<Delivery>> FindDueDelivery(Database& database, Outbox outbox,
                                                        double now);

// Stores the delivery's failures, and when it is to be tried again.
absl::Status PostponeDelivery(Database& database, const Delivery& delivery, double due_time);

// Stores the delivery's failures, and that it is not to be tried again.
absl::Status EndDelivery(Database& database, const Delivery& delivery,
                         std::optional<double> sent_time);

absl::Status DropWaitingMail(Database& database, const std::string& name, bool is_dry);

// How many deliveries that were made since `time` have failed, and have not been sent since.
absl::StatusOr<int64_t> CountFailing(Database& database, Outbox outbox, double time);

// How many deliveries have been sent to the same user since `time`, from the same outbox.
absl::StatusOr<int64_t> CountSentLike(Database& database, const Delivery& delivery, double time);

absl::Status SetRefusesMail(Database& database, ClusterId cluster, uid_t uid, bool refuses);
absl::StatusOr<std::set<uid_t>> ReadMailRefusals(Database& database, ClusterId cluster);

}  // namespace jobtop

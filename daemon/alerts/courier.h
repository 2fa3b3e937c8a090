#pragma once

#include <optional>
#include <vector>

#include "daemon/alerts/alert_context.h"
#include "daemon/archive/tables/deliveries.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// Sends the deliveries of one channel, one at a time, and tries again those that fail. A delivery
// is postponed before it is tried. So no other daemon takes it meanwhile, and it is repeated only
// if this one dies before it has stored the outcome. Thread-safe.
class Courier {
 public:
  Courier(AlertContext context, AlertChannel channel)
      : context_(std::move(context)), channel_(channel) {}

  // Tries the delivery that has been due the longest. Returns false if none is due.
  bool DeliverOne() const;

  // Adds what keeps the channel from working. Any user can read that, so it names no job.
  void Diagnose(std::vector<v1::Diagnosis>& found) const;

 private:
  // The outbox that the settings have this courier serve, if any.
  std::optional<Outbox> OutboxFor(const AlertSettings& settings) const;

  // Returns false for a mail that is not to be sent after all.
  absl::StatusOr<bool> SendAlertMail(const AlertSettings& settings, const Delivery& delivery) const;

  absl::Status StoreOutcome(Delivery delivery, const absl::StatusOr<bool>& outcome) const;

  const AlertContext context_;
  const AlertChannel channel_;
};

}  // namespace jobtop

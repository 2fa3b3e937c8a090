#pragma once

#include <vector>

#include "common/repeater.h"
#include "daemon/alerts/courier.h"
#include "daemon/alerts/examiner.h"

namespace jobtop {

// Makes and sends the archive's alerts. Each channel has a thread of its own, so that a command
// which hangs holds up no mail. Thread-safe.
class Alerter {
 public:
  explicit Alerter(const AlertContext& context);

  // Adds the findings for the doctor. It reads the database.
  void Diagnose(std::vector<v1::Diagnosis>& found) const;

 private:
  double Pause(bool has_more) const;

  const AlertContext context_;
  Examiner examiner_{context_};
  const Courier commands_{context_, AlertChannel::kCommand};
  const Courier mails_{context_, AlertChannel::kMail};
  const Repeater examining_;
  const Repeater commanding_;
  const Repeater mailing_;
};

}  // namespace jobtop

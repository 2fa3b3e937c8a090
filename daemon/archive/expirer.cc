#include "daemon/archive/expirer.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/archive/tables/unsettled_runs.h"

namespace jobtop {
namespace {

constexpr double kStoreClockSeconds = 60;
constexpr double kPassSeconds = 3600;
constexpr const char* kExpiryTask = "delete old jobs";

bool HasDeleted(const Expiry& pass) { return pass.runs() + pass.records() > 0; }

}  // namespace

bool Expirer::ExpireSome(const MaxAge& max_age) {
  if (max_age != max_age_) {
    EndPass();
    max_age_ = max_age;
    age_uptime_ = pass_uptime_ = 0;
    if (!max_age.slip.empty()) {
      spdlog::warn(R"(archive.max_age {}, so no job is deleted; write an age such as "730d")",
                   EscapeForTerminal(max_age.slip));
    }
  }
  if (clock_.Uptime() >= age_uptime_ && !AdvanceAge().ok()) return false;
  absl::Status status;
  if (pass_) {
    status = Step(*pass_);
  } else if (clock_.Uptime() >= pass_uptime_) {
    status = BeginPass();
  }
  if (!status.ok()) {
    EndPass();
    pass_uptime_ = clock_.Uptime() + kStoreClockSeconds;
  }
  return pass_.has_value();
}

absl::Status Expirer::AdvanceAge() {
  const auto advance = [this](Database& database) {
    std::string state;
    RETURN_IF_ERROR(database.Run("SELECT clock FROM archive", {},
                                 [&state](const Database::Row& row) { state = row.Text(0); }));
    state = age_clock_.Advance(state, clock_.Now());
    return database.Run("UPDATE archive SET clock = ?1", {state});
  };
  RETURN_IF_ERROR(writer_.Transact("note how long it has run", advance));
  age_uptime_ = clock_.Uptime() + kStoreClockSeconds;
  lag_seconds_ = max_age_.seconds ? age_clock_.LagSeconds(*max_age_.seconds) : 0;
  return absl::OkStatus();
}

absl::Status Expirer::BeginPass() {
  pass_uptime_ = clock_.Uptime() + kPassSeconds;
  if (max_age_.seconds) pass_.emplace(age_clock_.OldestKeptTime(*max_age_.seconds));
  return writer_.Transact(kExpiryTask, [this](Database& database) {
    return ForgetUnsettledBefore(database, age_clock_.OldestKeptTime(kLongestUnsettledSeconds));
  });
}

absl::Status Expirer::Step(Expiry& pass) {
  Expiry next = pass;
  bool has_more = false;
  const auto step = [&](Database& database) {
    ASSIGN_OR_RETURN(has_more, next.Step(database));
    return has_more ? absl::OkStatus() : DropExpiredMonths(database, next.time());
  };
  RETURN_IF_ERROR(writer_.Transact(kExpiryTask, step));
  if (HasDeleted(next) && !HasDeleted(pass)) {
    spdlog::info("deleting the jobs that ended before {}, because archive.max_age is {:g} days",
                 FormatLocalTime(next.time()), max_age_.seconds.value_or(0) / 86400);
  }
  pass = next;
  if (!has_more) EndPass();
  return absl::OkStatus();
}

void Expirer::EndPass() {
  if (pass_ && HasDeleted(*pass_)) {
    spdlog::info("deleted {} and {} from before {}", FormatCount(pass_->runs(), "run"),
                 FormatCount(pass_->records(), "record"), FormatLocalTime(pass_->time()));
  }
  pass_.reset();
}

}  // namespace jobtop

#include "daemon/health/perf_logger.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/clock.h"
#include "common/instruments.h"
#include "common/local_time.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/text.h"
#include "common/version.h"
#include "model/perflog.h"

namespace jobtop {
namespace {

// The file is opened each time, so that the log follows a rotation. Users may be able to write to
// the folder, so no file is accepted that one of them could have put there.
absl::Status AppendToLog(const std::string& path, const std::string& text) {
  const auto failure = [&path](const std::string& cause) {
    return absl::FailedPreconditionError(absl::StrCat("jobtopd cannot write ", path, ": ", cause));
  };
  const UniqueFd file(
      open(path.c_str(),
           O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0640));
  if (!file.valid())
    return failure(
        ErrnoText(errno) +
        (errno == EROFS ? "; its systemd unit lets it write only in /var/log/jobtop" : ""));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
      status.st_nlink != 1)
    return failure("it must be a regular file that jobtopd owns, with no other links to it");
  std::string start(256, '\0');
  if (read(file.get(), start.data(), start.size()) > 0 &&
      !absl::StrContains(start, " sample period: "))
    return failure("it holds something other than a performance log");
  errno = ENOSPC;  // A short write does not set errno.
  return write(file.get(), text.data(), text.size()) == std::ssize(text)
             ? absl::OkStatus()
             : failure(ErrnoText(errno));
}

// Only the configured folder is made if it is missing, and not one that a caller has named.
absl::Status AppendMakingFolder(const std::string& folder, const std::string& path,
                                const std::string& text) {
  if (absl::StartsWith(path, folder + "/")) mkdir(folder.c_str(), 0750);
  return AppendToLog(path, text);
}

}  // namespace

PerfLogger::PerfLogger(Config::PerfLog config, std::string name)
    : name_(std::move(name)), config_(std::move(config)), start_uptime_(Uptime()) {
  const absl::MutexLock lock(&mutex_);
  settings_.set_enabled(config_.enabled);
  Adopt(WithDefaults(settings_));
  thread_ = std::thread(&PerfLogger::KeepLogging, this);
}

PerfLogger::~PerfLogger() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
    should_wake_ = true;
  }
  thread_.join();
}

v1::PerfLogSettings PerfLogger::WithDefaults(v1::PerfLogSettings settings) const {
  if (settings.period_seconds() == 0)
    settings.set_period_seconds(std::min(config_.period_seconds, kLongestPerfPeriodSeconds));
  if (!absl::StartsWith(settings.file(), "/"))
    settings.set_file(
        absl::StrCat(config_.directory, "/", settings.file().empty() ? name_ : settings.file()));
  return settings;
}

void PerfLogger::Adopt(v1::PerfLogSettings settings) {
  settings_ = std::move(settings);
  status_ = absl::OkStatus();
  end_uptime_ =
      settings_.duration_seconds() > 0 ? Uptime() + settings_.duration_seconds() : INFINITY;
  should_wake_ = true;
}

void PerfLogger::Configure(const Config::PerfLog& config) {
  const absl::MutexLock lock(&mutex_);
  if (std::exchange(config_, config) == config) return;
  v1::PerfLogSettings settings;
  settings.set_enabled(config.enabled);
  Adopt(WithDefaults(settings));
}

absl::StatusOr<v1::PerfLogSettings> PerfLogger::Set(v1::PerfLogSettings requested) {
  const absl::MutexLock lock(&mutex_);
  requested = WithDefaults(std::move(requested));
  if (!(requested.period_seconds() >= 1 &&
        requested.period_seconds() <= kLongestPerfPeriodSeconds &&
        requested.duration_seconds() >= 0))
    return absl::InvalidArgumentError("the period must be between 1 s and a day");
  const std::string folder = config_.directory;
  if (requested.enabled()) {
    mutex_.Unlock();
    const absl::Status status = AppendMakingFolder(folder, requested.file(), "");
    mutex_.Lock();
    RETURN_IF_ERROR(status);
  }
  EndPeriod();
  Adopt(requested);
  return requested;
}

v1::GetPerfLogResponse PerfLogger::Show() {
  const absl::MutexLock lock(&mutex_);
  v1::GetPerfLogResponse response;
  *response.mutable_settings() = settings_;
  if (std::isfinite(end_uptime_))
    response.mutable_settings()->set_duration_seconds(std::max(end_uptime_ - Uptime(), 1.0));
  *response.mutable_period() = MeasurePeriod(/*start_next=*/false);
  return response;
}

v1::PerfPeriod PerfLogger::MeasurePeriod(bool start_next) {
  v1::PerfPeriod period;
  const absl::TimeZone unshifted = absl::UTCTimeZone();
  const absl::CivilSecond now = LocalOfUnixSeconds(absl::ToUnixSeconds(absl::Now()));
  period.set_label(
      absl::FormatTime("%b %e %H:%M:%S %Y", absl::FromCivil(now, unshifted), unshifted));
  period.set_period_seconds(settings_.period_seconds());
  period.set_elapsed_seconds(Uptime() - start_uptime_);
  if (start_next) start_uptime_ += period.elapsed_seconds();
  OperationTallies tallies = Timed::Period(start_next);
  tallies.try_emplace(kIdleTime);
  for (const auto& [name, tally] : tallies) {
    v1::OperationTimes& operation = *period.add_operations();
    operation.set_category(std::string(name.category));
    operation.set_function(std::string(name.function));
    operation.set_count(tally.count);
    const auto* measure = tally.measures.begin();
    for (v1::CallTimes* times :
         {operation.mutable_run(), operation.mutable_user(), operation.mutable_system()}) {
      times->set_min_seconds(measure->min);
      times->set_max_seconds(measure->max);
      times->set_mean_seconds(measure->total / std::max(static_cast<double>(tally.count), 1.0));
      times->set_total_seconds(measure->total);
      ++measure;
    }
  }
  return period;
}

void PerfLogger::EndPeriod() {
  constexpr int kSyslogInfo = 6;
  const v1::PerfPeriod period = MeasurePeriod(/*start_next=*/true);
  const bool was_on = settings_.enabled();
  const std::string file = settings_.file();
  const std::string folder = config_.directory;
  if (Uptime() >= end_uptime_) Adopt(WithDefaults({}));
  if (!was_on) return;
  mutex_.Unlock();
  const absl::Status status = AppendMakingFolder(
      folder, file,
      PerfLogLines(period,
                   absl::StrCat(period.label(), " ", getpid(), " ", kSyslogInfo, " ", Version())));
  mutex_.Lock();
  if (!status.ok() && status_.ok()) spdlog::warn("{}", EscapeForTerminal(status.message()));
  if (settings_.enabled()) status_ = status;
}

absl::Status PerfLogger::status() {
  const absl::MutexLock lock(&mutex_);
  return status_;
}

void PerfLogger::KeepLogging() {
  const absl::MutexLock lock(&mutex_);
  while (!stopping_) {
    const double due_uptime = std::min(start_uptime_ + settings_.period_seconds(), end_uptime_);
    if (Uptime() < due_uptime) {
      should_wake_ = false;
      Clock::Real().Await(mutex_, absl::Condition(&should_wake_), due_uptime);
    } else {
      EndPeriod();
    }
  }
  EndPeriod();
}

}  // namespace jobtop

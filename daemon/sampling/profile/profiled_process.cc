#include "daemon/sampling/profile/profiled_process.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "daemon/runtime/cpu_meter.h"

namespace jobtop {
namespace {

// A process that is neither busy nor a rank gets a map only once it has this many samples. Samples
// that have waited too long for a map do without.
constexpr size_t kSamplesWorthAMap = 3;
constexpr double kCpusWorthAMap = 0.05;
constexpr double kLongestWaitForMapSeconds = 10;

// A new library may show only as a caller on the stack, where a miss goes unnoticed. So a map is
// read again when the process is this many times as old.
constexpr double kAgeFactorOfMap = 4;

}  // namespace

// Reading the map waits for the process's mmap_lock. The paths in it are those that the process
// sees, and only their last components matter, so a container makes no difference.
struct ProfiledProcess::MapRead final : GuardedReads::Read {
  MapRead(std::shared_ptr<const ProcFs> from, pid_t of) : proc(std::move(from)), pid(of) {}
  void Perform() override {
    const double start = ThreadCpuSeconds();
    const std::string text =
        proc->root().Read(absl::StrCat(pid, "/maps"), kMaxMapsBytes).value_or("");
    if (!text.empty()) kinds.emplace(CodeMap::Parse(text));
    cpu_seconds = ThreadCpuSeconds() - start;
  }

  std::shared_ptr<const ProcFs> proc;
  pid_t pid;
  std::optional<CodeKinds> kinds;
  double cpu_seconds = 0;
};

ProcessProfile::CpuTimes CpuTimesOf(const TrackedProcess& process) {
  return {.seconds = std::max(process.own.cpu_seconds, process.clock_seconds.value_or(0)),
          .system_seconds = process.stat ? process.stat->system_seconds : 0,
          .moved_bytes = process.own.io.read_bytes + process.own.io.write_bytes};
}

ProfiledProcess::ProfiledProcess(Profiler& profiler, pid_t pid, const TrackedProcess& process,
                                 ProcessProfile::CpuTimes start)
    : profiler_(profiler),
      pid_(pid),
      start_uptime_(process.StartUptime()),
      name_(process.stat ? process.stat->name : ""),
      profile_(start, profiler.clocks().samples_kernel()) {
  profiler_.Claim(pid_, profile_);
}

bool ProfiledProcess::WantsMap(const TrackedProcess& process, double uptime) const {
  if (process.is_zombie() || (map_read_ != nullptr && map_read_->busy())) return false;
  const bool is_busy = process.cpu_rate.per_second() >= kCpusWorthAMap;
  const size_t kept = profile_.kept_samples();
  if (kept >= kSamplesWorthAMap || (kept > 0 && (is_busy || process.inspection.rank))) return true;
  const double start = start_uptime_.value_or(0);
  return is_busy && map_uptime_ && uptime - start > kAgeFactorOfMap * (*map_uptime_ - start);
}

std::shared_ptr<GuardedReads::Read> ProfiledProcess::MakeMapRead(
    std::shared_ptr<const ProcFs> proc) {
  return map_read_ = std::make_shared<MapRead>(std::move(proc), pid_);
}

double ProfiledProcess::ApplyMapRead(double uptime) {
  if (map_read_ == nullptr || !map_read_->TakeResult()) return 0;
  const std::shared_ptr<MapRead> read = std::exchange(map_read_, nullptr);
  map_uptime_ = uptime;
  if (read->kinds) {
    profile_.SetMap(*std::move(read->kinds));
  } else {
    profile_.ClassifyKept();
  }
  return read->cpu_seconds;
}

void ProfiledProcess::AddToRank(const CpuSplit& seconds, RankTimes& ranks) {
  before_rank_ += seconds;
  if (rank_) ranks.Add(*rank_, std::exchange(before_rank_, {}));
}

CpuSplit ProfiledProcess::Advance(const TrackedProcess& process, double uptime, RankTimes& ranks) {
  // A new name can mean a new program, whose code may lie where the old one's did.
  if (process.stat && process.stat->name != name_) {
    name_ = process.stat->name;
    if (map_uptime_ < uptime) profile_.ForgetMap();
  }
  if (profile_.kept_samples() == 0) {
    kept_since_uptime_.reset();
  } else if (!kept_since_uptime_) {
    kept_since_uptime_ = uptime;
  } else if (uptime - *kept_since_uptime_ > kLongestWaitForMapSeconds) {
    profile_.ClassifyKept();
  }
  const ProcessProfile::CpuTimes now = CpuTimesOf(process);
  const CpuSplit seconds = profile_.Advance(now);
  seconds_held_back_ = profile_.SecondsHeldBack(now);
  cpus_ = process.cpu_rate.per_second().value_or(0);
  const bool has_new_rank = rank_.has_value() != process.inspection.rank.has_value();
  if (has_new_rank) rank_ = process.inspection.rank;
  if (has_new_rank || seconds.total() > 0) AddToRank(seconds, ranks);
  return seconds;
}

CpuSplit ProfiledProcess::Finish(RankTimes& ranks) {
  const CpuSplit seconds = profile_.Finish();
  seconds_held_back_ = 0;
  AddToRank(seconds, ranks);
  return seconds;
}

}  // namespace jobtop

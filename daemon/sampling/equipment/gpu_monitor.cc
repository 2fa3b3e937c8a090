#include "daemon/sampling/equipment/gpu_monitor.h"

#include <algorithm>

#include "collectors/gpu/gpu_devices.h"
#include "daemon/sampling/equipment/gpu_crediting.h"

namespace jobtop {
namespace {

using GpuStage = GpuHolding::Stage;

GpuStage& StageOf(const MeteredJob& job) { return job.account->gpu_holding().stage; }

bool IsBeingRead(const MeteredJob& job) {
  return StageOf(job) == GpuStage::kRead || StageOf(job) == GpuStage::kLastReading;
}

bool NeedsDriver(const MeteredJob& job) {
  const GpuHolding& holding = job.account->gpu_holding();
  return !job.is_ending &&
         (holding.may_have_any || !holding.open_devices.empty() || job.account->HasOpenedAny());
}

// Whether the job is known to use no GPUs but those that it was given.
bool UsesOnlyGivenGpus(const MeteredJob& job) {
  const GpuHolding& holding = job.account->gpu_holding();
  return !holding.given.empty() &&
         std::ranges::all_of(holding.given,
                             std::bind_front(&EquipmentAccount::HasOpened, job.account));
}

// Whether there is any sign that the job uses the GPU, or is about to.
bool MayUse(const MeteredJob& job, const GpuIdentity& gpu, uint32_t index) {
  const GpuHolding& holding = job.account->gpu_holding();
  if (HoldsGpu(job, gpu.uuid) || holding.open_devices.contains(gpu.device_number)) return true;
  if (holding.new_indices && !holding.indices.empty())
    return std::ranges::count(holding.indices, index) > 0;
  // A new job whose GPUs nobody names may have been given the ones that have just been left.
  return !IsBeingRead(job);
}

}  // namespace

GpuMonitor::GpuMonitor(const KernelRoots& roots, GpuFinder finder,
                       std::shared_ptr<GpuStatus> status, double interval_seconds)
    : roots_(roots),
      status_(std::move(status)),
      interval_seconds_(interval_seconds),
      has_foreign_pids_(HasOwnPidNamespace(roots)),
      grants_(std::move(finder)),
      reader_(std::make_shared<GpuReader>(roots, status_->calls())),
      stuck_(std::make_shared<std::atomic<int>>()) {}

// A job can use GPUs of which its scheduler knows nothing. The older the job, the less often it is
// looked at.
void GpuMonitor::LookForDevices(const MeteredJob& job, Instant now) {
  constexpr size_t kMostProcesses = 128;
  constexpr double kLongestGapSeconds = 30;
  GpuHolding& holding = job.account->gpu_holding();
  if (UsesOnlyGivenGpus(job) || now.uptime < holding.look_uptime) return;
  holding.look_uptime = now.uptime + std::min((now.wall - job.start_time) / 10, kLongestGapSeconds);
  std::vector<pid_t> pids;
  std::ranges::sample(job.list_processes(), std::back_inserter(pids), kMostProcesses,
                      std::minstd_rand(static_cast<unsigned>(now.uptime)));
  for (const pid_t pid : pids) holding.open_devices.merge(GpuDevicesOpenedBy(roots_, pid));
  if (holding.stage == GpuStage::kNotRead && holding.open_devices.empty())
    job.account->NoteNoGpuUseFor(now.wall - job.start_time);
}

// Returns nothing if no job needs the driver at all.
std::optional<std::set<std::string>> GpuMonitor::CardsToKeepClosed(
    const std::vector<MeteredJob>& jobs, double uptime) {
  constexpr double kEpilogSeconds = 300;
  std::erase_if(closed_for_epilog_, [uptime](const auto& entry) { return entry.second < uptime; });
  std::set<std::string> needed;
  bool has_user = false;
  bool knows_all_cards = true;
  for (const MeteredJob& job : jobs) {
    const bool has_just_ended = job.is_ending && StageOf(job) == GpuStage::kRead;
    if (!has_just_ended && !NeedsDriver(job)) continue;
    has_user |= !has_just_ended;
    knows_all_cards &= has_just_ended || UsesOnlyGivenGpus(job);
    for (uint32_t index = 0; index < gpus_.size(); ++index) {
      const GpuIdentity& gpu = gpus_[index].identity;
      if (has_just_ended && HoldsGpu(job, gpu.uuid))
        closed_for_epilog_[gpu.card] = uptime + kEpilogSeconds;
      if (!has_just_ended && MayUse(job, gpu, index)) needed.insert(gpu.card);
    }
  }
  if (!has_user) return std::nullopt;
  for (const std::string& card : needed) closed_for_epilog_.erase(card);
  std::set<std::string> closed;
  for (const GpuReading& gpu : gpus_) {
    const std::string& card = gpu.identity.card;
    if (closed_for_epilog_.contains(card) || (knows_all_cards && !needed.contains(card)))
      closed.insert(card);
  }
  return closed;
}

// Call this while the driver cannot be read.
void GpuMonitor::MarkIfUnread(const MeteredJob& job) {
  const GpuHolding& holding = job.account->gpu_holding();
  if (holding.stage != GpuStage::kBeingListed ||
      (holding.indices.empty() && holding.open_devices.empty()))
    return;
  job.account->SetUnreadGpus(true);
  status_->NoteUnreadJob();
}

// A reader that stays stuck is left behind. GpuCalls keeps the next from the call that hangs, so
// that only the figures of that call stay unknown.
void GpuMonitor::HandleSilence(const std::vector<MeteredJob>& jobs, double uptime) {
  if (uptime - planned_uptime_ <= 2 * interval_seconds_ + 2) return;
  // The levels at the next answer would say nothing of the time in which the driver was silent.
  const bool was_read = std::exchange(read_uptime_, std::nullopt).has_value();
  for (const MeteredJob& job : jobs) {
    if (!NeedsDriver(job)) continue;
    if (was_read) job.account->ForgetGpuLevels();
    job.account->MarkPartial();
    MarkIfUnread(job);
  }
  constexpr size_t kMostStuckCalls = 8;
  const std::vector<GpuCalls::Pending> pending = status_->calls()->pending();
  if (pending.empty() || pending.size() >= kMostStuckCalls) return;
  const GpuCalls::Pending& latest = pending.back();
  if (latest.call.is_essential || latest.start_uptime < replaced_uptime_ ||
      uptime - latest.start_uptime < 2 * interval_seconds_ + 6)
    return;
  replaced_uptime_ = uptime;
  reader_->SetClosedCards(std::nullopt);
  reader_ = std::make_shared<GpuReader>(roots_, status_->calls());
  stuck_ = std::make_shared<std::atomic<int>>();
}

void GpuMonitor::UpdateHoldings(const std::vector<MeteredJob>& jobs, Instant now, bool is_tick) {
  constexpr double kDriverCheckSeconds = 10;
  if (!has_driver_ && !jobs.empty() && now.uptime >= driver_check_uptime_) {
    has_driver_ = HasGpuDriver(roots_);
    driver_check_uptime_ = now.uptime + kDriverCheckSeconds;
  }
  grants_.Update(jobs, has_driver_, now);
  for (const MeteredJob& job : jobs) {
    if (has_driver_ && is_tick) LookForDevices(job, now);
    if (IsBeingRead(job)) FollowGpuGrant(job, gpus_);
    if (retry_uptime_ > 0) MarkIfUnread(job);
  }
}

void GpuMonitor::Plan(const std::vector<MeteredJob>& jobs, Instant now, bool is_tick,
                      GuardedReads& reads) {
  constexpr double kLeastGpuGapSeconds = 0.05;
  // A reading that finishes after this point is applied later, and must not be overwritten.
  const bool is_busy = reader_->busy();
  Apply(jobs, now);
  UpdateHoldings(jobs, now, is_tick);
  const std::optional<std::set<std::string>> closed = CardsToKeepClosed(jobs, now.uptime);
  reader_->SetClosedCards(closed);
  if (is_busy) return HandleSilence(jobs, now.uptime);

  const GpuReader::Result& last = reader_->result();
  bool is_due = last.is_attached ? closed != last.closed_cards ||
                                       now.uptime >= planned_uptime_ + kLeastGpuGapSeconds
                                 : closed && now.uptime >= retry_uptime_;
  GpuReader::Task task;
  for (const MeteredJob& job : jobs) {
    if (job.is_ending && StageOf(job) == GpuStage::kRead) {
      StageOf(job) = last.is_attached ? GpuStage::kLastReading : GpuStage::kLeft;
      is_due |= last.is_attached;
    }
    if (!NeedsDriver(job)) continue;
    const bool is_new = StageOf(job) == GpuStage::kNotRead;
    if (is_new) StageOf(job) = GpuStage::kBeingListed;
    // A job can use its GPUs without their device files, as through Docker's daemon. So the time
    // before a late answer of the scheduler is unknown, and not idle.
    if (is_new && job.account->gpu_holding().open_devices.empty()) job.account->NoteNoGpuUseFor(0);
    is_due |= is_new;
    if (StageOf(job) == GpuStage::kBeingListed || !last.is_attached)
      task = {.lists_anew = true,
              .numbers_by_device_file =
                  std::bind_front(grants_.finder().numbers_by_device_file, job.scheduler)};
  }
  if (!is_due) return;
  planned_uptime_ = now.uptime;
  reader_->set_task(std::move(task));
  reads.Add(reader_, stuck_);
}

void GpuMonitor::ApplyOpening(const absl::StatusOr<std::vector<GpuReading>>& fresh,
                              const std::vector<MeteredJob>& jobs) {
  constexpr double kRetrySeconds = 60;
  retry_uptime_ = fresh.ok() ? 0 : planned_uptime_ + kRetrySeconds;
  if (fresh.ok()) {
    gpus_ = *fresh;
    has_driver_ = true;
    std::vector<GpuIdentity> identities;
    identities.reserve(gpus_.size());
    for (const GpuReading& gpu : gpus_) identities.push_back(gpu.identity);
    status_->set_opening(std::move(identities));
  } else {
    status_->set_opening(fresh.status());
  }
  for (const MeteredJob& job : jobs) {
    if (!fresh.ok()) MarkIfUnread(job);
    if (!fresh.ok() && IsBeingRead(job)) job.account->ForgetGpuLevels();
    if (!fresh.ok() || StageOf(job) != GpuStage::kBeingListed) continue;
    StageOf(job) = GpuStage::kRead;
    job.account->SetUnreadGpus(false);
    FollowGpuGrant(job, gpus_);
  }
}

void GpuMonitor::ApplyResult(const std::vector<MeteredJob>& jobs, Instant now) {
  const GpuReader::Result& result = reader_->result();
  const double uptime = read_uptime_ ? planned_uptime_ : now.uptime;
  if (read_uptime_ && result.readings.size() == gpus_.size() && uptime > *read_uptime_) {
    std::vector<const MeteredJob*> credited;
    for (const MeteredJob& job : jobs) {
      if (IsBeingRead(job)) credited.push_back(&job);
    }
    const TimeSpan span{now.wall - (now.uptime - *read_uptime_), now.wall - (now.uptime - uptime)};
    CreditGpus(gpus_, result.readings, span, has_foreign_pids_, credited);
  }
  if (!result.readings.empty()) gpus_ = result.readings;
  if (result.fresh) ApplyOpening(*result.fresh, jobs);
  read_uptime_ = result.is_attached ? std::optional(uptime) : std::nullopt;
  for (const MeteredJob& job : jobs) {
    if (StageOf(job) == GpuStage::kLastReading) StageOf(job) = GpuStage::kLeft;
  }
}

void GpuMonitor::Apply(const std::vector<MeteredJob>& jobs, Instant now) {
  if (reader_->TakeResult()) ApplyResult(jobs, now);
  for (const GpuEvent& event : reader_->TakeEvents()) {
    for (const MeteredJob& job : jobs) job.account->AddGpuEvent(event, now.wall);
  }
}

}  // namespace jobtop

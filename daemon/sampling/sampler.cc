#include "daemon/sampling/sampler.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "common/instruments.h"
#include "model/merge.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

// Exit records are read in batches, which the kernel's buffer holds with ease.
constexpr double kExitBatchSeconds = 0.2;
// Without pidfds, only an exit record tells in time that a job's cgroup is about to go.
constexpr double kPromptExitBatchSeconds = 0.002;

// Closes the part of a job that ended while no daemon was running.
SharedPart Interrupted(const store::Checkpoint& checkpoint) {
  auto record = std::make_shared<PartRecord>();
  v1::Part& part = record->part;
  part = checkpoint.part();
  part.set_closed(true);
  part.clear_activity();
  if (part.has_equipment()) {
    EquipmentAccount account;
    account.Restore(part);
    account.Describe(part);
  }
  for (v1::Step& step : *part.mutable_steps()) {
    if (!step.has_end_time()) step.set_end_time(part.end_time());
  }
  AddGap(v1::GAP_INTERRUPTED, *part.mutable_provenance());
  return record;
}

}  // namespace

Sampler::Sampler(NodeContext node, Sources sources, Events& events, LiveParts& live_parts,
                 History& history)
    : node_(std::move(node)),
      finders_(std::move(sources.finders)),
      equipment_(std::move(sources.equipment)),
      profiler_(std::move(sources.profiler)),
      clock_(std::move(sources.clock)),
      observer_(std::move(sources.observer)),
      events_(events),
      live_parts_(live_parts),
      history_(history),
      last_sequence_(history.last_sequence()) {
  live_parts_.set_interval_seconds(node_.interval_seconds);
  if (sources.task_events == nullptr) return;
  exits_ = std::make_unique<ExitRouter>(std::move(sources.task_events), node_.proc);
  for (const std::unique_ptr<JobFinder>& finder : finders_) finder->UseExits(exits_.get());
  drain_uptime_ = 0;
}

void Sampler::SetPace(const Pace& pace) {
  node_.interval_seconds = pace.interval_seconds();
  node_.thrift = pace.thrift();
  node_.is_over_budget = pace.is_stretched() || pace.thrift() > 1;
  live_parts_.set_interval_seconds(pace.interval_seconds());
  if (exits_ != nullptr) exits_->SetCpuBudget(pace.budget());
}

Sampler::Costs Sampler::TakeCosts() {
  const double now = SamplingCpuSeconds();
  const double all = now - std::exchange(cpu_seconds_at_take_, now);
  const double ticks = std::exchange(tick_cpu_seconds_, 0);
  return {.tick_seconds = ticks,
          .between_seconds = all - ticks - std::exchange(callers_cpu_seconds_, 0)};
}

double Sampler::due_uptime() const {
  double due = drain_uptime_.value_or(std::numeric_limits<double>::infinity());
  if (exits_ != nullptr) due = std::min(due, exits_->due_uptime());
  if (profiler_ != nullptr) due = std::min(due, profiler_->due_uptime());
  for (const std::unique_ptr<JobFinder>& finder : finders_)
    due = std::min(due, finder->due_uptime());
  const bool is_urgent = std::ranges::any_of(jobs_with_events_, [this](uint64_t sequence) {
    const auto job = jobs_.find(sequence);
    return job != jobs_.end() && job->second.has_events();
  });
  return is_urgent ? 0 : std::min(due, agenda_.first_uptime());
}

std::vector<Job*> Sampler::AllJobs() {
  std::vector<Job*> all;
  all.reserve(jobs_.size());
  for (auto& [sequence, job] : jobs_) all.push_back(&job);
  return all;
}

std::vector<Job*> Sampler::JobsOf(const std::set<uint64_t>& sequences) {
  std::vector<Job*> found;
  for (const uint64_t sequence : sequences) {
    if (const auto job = jobs_.find(sequence); job != jobs_.end()) found.push_back(&job->second);
  }
  return found;
}

void Sampler::Step(bool is_tick) {
  const Timed timed({"tick", is_tick ? "Tick" : "BetweenTicks"});
  const bool has_callers = live_parts_.has_waiting_callers();
  const double start = SamplingCpuSeconds();
  const double callers_before = callers_cpu_seconds_;
  // Clocks may be due to start at this very moment, and the samples may then ask for other ones.
  if (profiler_ != nullptr) profiler_->Serve();
  SampleWhatIsDue(is_tick, has_callers);
  if (profiler_ != nullptr) {
    if (is_tick) profiler_->ForgetUnclaimed();
    profiler_->Serve();
  }
  const double own = SamplingCpuSeconds() - start - (callers_cpu_seconds_ - callers_before);
  if (is_tick) {
    tick_cpu_seconds_ += own;
  } else if (has_callers) {
    callers_cpu_seconds_ += own;
  }
}

void Sampler::SampleWhatIsDue(bool is_tick, bool has_callers) {
  if (has_callers) {
    for (const std::unique_ptr<JobFinder>& finder : finders_) finder->ScanAtNextCall();
  }
  const LiveParts::Requests requests = live_parts_.TakeRequests();
  events_.Dispatch();
  // A job that is ending has a few milliseconds left, so it comes before the search for new ones.
  Instant now = clock_();
  for (Job* job : JobsOf(jobs_with_events_)) job->HandleEvents(now);
  const size_t known_jobs = jobs_.size();
  AdmitNewJobs(is_tick);
  if (!std::exchange(resumed_, true)) ResumeJobs();
  DrainExits(now.uptime);

  now = clock_();
  std::set<uint64_t> sequences = std::exchange(jobs_with_events_, {});
  agenda_.AddDue(now.uptime, sequences);
  for (const auto& [sequence, viewing] : requests) sequences.insert(sequence);
  const std::vector<Job*> served = is_tick ? AllJobs() : JobsOf(sequences);
  std::vector<Job*> due;
  for (Job* job : served) {
    job->HandleEvents(now);
    if (const auto request = requests.find(job->sequence()); request != requests.end()) {
      job->AddCaller(now, request->second);
    }
    if (job->poll_uptime() <= now.uptime) job->PollMemory(now);
    if (is_tick || job->due_uptime() <= now.uptime) due.push_back(job);
  }
  // The viewed jobs go last and apart, so that their cost is known. It includes making their rows.
  const auto viewed = std::stable_partition(due.begin(), due.end(), std::not_fn(&Job::is_viewed));
  SampleJobs({due.begin(), viewed}, is_tick);
  const double before_viewed = viewed == due.end() ? 0 : SamplingCpuSeconds();
  SampleJobs({viewed, due.end()}, is_tick);
  if (is_tick || !requests.empty() || jobs_.size() > known_jobs ||
      std::ranges::any_of(due, &Job::has_just_ended))
    MeasureEquipment(is_tick);
  const bool has_news = WatchJobs(due);
  Publish(served, is_tick);
  if (has_news && node_.events.on_news) node_.events.on_news();
  if (viewed != due.end()) callers_cpu_seconds_ += SamplingCpuSeconds() - before_viewed;
}

bool Sampler::WatchJobs(const std::vector<Job*>& sampled) {
  if (sampled.empty()) return false;
  std::map<uid_t, double> untracked_cpus;
  for (Job* job : JobsOf(untracked_)) {
    const SharedPart record = job->Record();
    untracked_cpus[record->part.uid()] += record->part.activity().cpu_percent() / 100;
  }
  bool has_news = false;
  for (Job* job : sampled) {
    job->WatchForHang(clock_());
    has_news |= job->WatchForEvents(untracked_cpus);
    if (history_.keeps_checkpoints() && job->WantsCheckpoint(jobs_.size()))
      history_.AddCheckpoint(job->MakeCheckpoint());
  }
  return has_news;
}

void Sampler::AdmitNewJobs(bool is_tick) {
  std::optional<Timed> timed;
  if (is_tick) timed.emplace(OperationName{"collect_jobs", "FindNewJobs"});
  const ProcessSet::Services services{
      .events = events_, .scan_pool = scan_pool_, .exits = exits_.get()};
  for (const std::unique_ptr<JobFinder>& finder : finders_) {
    for (FoundJob& found : finder->FindNewJobs(clock_().uptime, is_tick)) {
      // The search can be held up, and may then find a job that started after the search did.
      const Instant now = clock_();
      // A job's process can be seen outside the job's cgroup, and must not pass for a second job.
      // A cgroup that was there before the daemon may be left from an earlier configuration.
      if (found.start_seen && found.scope->has_cgroups()) {
        for (const std::unique_ptr<JobFinder>& each : finders_) each->NoteCgroupOf(*found.layout);
      }
      // The sequence is in microseconds on the wall clock, so it keeps rising through a restart
      // even with no store.
      last_sequence_ = std::max(last_sequence_ + 1, static_cast<uint64_t>(now.wall * 1e6));
      const uint64_t huge_faults = found.start_seen ? node_.proc->ReadHugeFaults() : 0;
      const double lateness = std::max(now.uptime - found.start_uptime.value_or(now.uptime), 0.0);
      const auto [job, is_new] =
          jobs_.try_emplace(last_sequence_, std::move(found), last_sequence_,
                            Instant{.wall = now.wall - lateness, .uptime = now.uptime - lateness},
                            node_, services, profiler_.get(), huge_faults);
      if (job->second.is_untracked()) untracked_.insert(last_sequence_);
      ListenTo(job->second);
    }
  }
}

void Sampler::ListenTo(Job& job) {
  const auto note_event = [this, sequence = job.sequence()] { jobs_with_events_.insert(sequence); };
  job.set_listener(note_event);
  note_event();
}

void Sampler::ResumeJobs() {
  // A job that resumes takes the sequence number of its checkpoint.
  std::map<uint64_t, Job> candidates = std::exchange(jobs_, {});
  for (const store::Checkpoint& checkpoint : history_.TakeCheckpoints()) {
    const auto resumed = std::ranges::find_if(
        candidates, [&](auto& candidate) { return candidate.second.Resume(checkpoint); });
    if (resumed == candidates.end()) {
      const SharedPart record = Interrupted(checkpoint);
      if (observer_) observer_(record->part);
      history_.AddClosed(record);
    } else {
      auto entry = candidates.extract(resumed);
      entry.key() = entry.mapped().sequence();
      ListenTo(jobs_.insert(std::move(entry)).position->second);
    }
  }
  jobs_.merge(candidates);
}

void Sampler::DrainExits(double uptime) {
  if (exits_ != nullptr) exits_->ResumeIfCalm(uptime);
  if (!drain_uptime_ || uptime < *drain_uptime_) return;
  exits_->Drain();
  drain_uptime_.reset();
  exit_watches_.clear();
  for (const int fd : exits_->fds()) {
    exit_watches_.push_back(events_.OnReadable(fd, [this] {
      const bool is_prompt = !events_.can_watch_exits() && !jobs_.empty();
      const double wait = is_prompt ? kPromptExitBatchSeconds * node_.thrift : kExitBatchSeconds;
      if (!drain_uptime_) drain_uptime_ = clock_().uptime + wait;
    }));
  }
}

void Sampler::SampleJobs(const std::vector<Job*>& jobs, bool is_tick) {
  if (jobs.empty()) return;
  std::vector<std::pair<Job*, Sample>> samples;
  samples.reserve(jobs.size());
  {
    const Timed timed({"collect_cgroups", "ReadTotals"});
    for (Job* job : jobs)
      samples.emplace_back(job,
                           job->BeginSample(clock_(), is_tick, /*allows_deferral=*/!is_stopping_));
  }
  if (profiler_ != nullptr) {
    const Timed timed({"collect_profile", "DrainSamples"});
    profiler_->Drain();
  }
  std::erase_if(samples,
                [](const auto& each) { return each.first->TryFinishWithTotals(each.second); });
  if (samples.empty()) return;
  {
    const Timed timed({"collect_processes", "ReadClocks"});
    for (auto& [job, sample] : samples) job->PlanCounterReads(clock_(), sample, counter_reads_);
  }
  HugeFaults huge_faults{.before = node_.proc->ReadHugeFaults()};
  counter_reads_.Run();
  for (auto& [job, sample] : samples) job->ReceiveCounters(clock_());
  // Exit records are read after /proc, so that they cover every child that a parent's counters
  // include.
  if (exits_ != nullptr) {
    exits_->Drain();
    for (auto& [job, sample] : samples) job->FollowProcesses();
    exits_->Replay();
  }
  huge_faults.after = node_.proc->ReadHugeFaults();
  for (auto& [job, sample] : samples) job->CountProcesses(huge_faults, sample);
  for (auto& [job, sample] : samples) job->PlanTextReads(sample, text_reads_);
  text_reads_.Run();
  for (auto& [job, sample] : samples) job->FinishSample(std::move(sample));
}

void Sampler::MeasureEquipment(bool is_tick) {
  if (equipment_ == nullptr) return;
  std::vector<MeteredJob> metered;
  metered.reserve(jobs_.size());
  for (auto& [sequence, job] : jobs_) {
    if (job.is_resumable()) metered.push_back(job.AsMeteredJob());
  }
  equipment_->Measure(std::move(metered), clock_(), is_tick);
}

// A closed part is in the history before it leaves the live parts, so that no caller misses it.
void Sampler::Publish(const std::vector<Job*>& jobs, bool is_tick) {
  std::vector<SharedPart> open;
  std::vector<uint64_t> closed;
  for (Job* job : jobs) {
    if (job->closed()) closed.push_back(job->sequence());
    agenda_.Set(job->sequence(),
                job->closed() ? INFINITY : std::min(job->due_uptime(), job->poll_uptime()));
    SharedPart record = job->Record();
    if (job->is_vacant() || (job->closed() && IsTrivialUntracked(record->part))) continue;
    if (observer_ && (is_tick || job->closed())) observer_(record->part);
    if (job->closed()) {
      spdlog::debug("job {} ended, after {:.2f} s of CPU time", record->part.job_id(),
                    record->part.usage().cpu_seconds());
      history_.AddClosed(record);
    } else {
      open.push_back(std::move(record));
    }
  }
  for (const uint64_t sequence : closed) {
    jobs_.erase(sequence);
    untracked_.erase(sequence);
  }
  live_parts_.Publish(std::move(open), closed, is_tick);
}

void Sampler::FinishRun(const WaitReport& report) {
  for (auto& [sequence, job] : jobs_) {
    SampleJobs({&job}, /*is_tick=*/false);
    if (!job.closed()) job.CloseWith(report);
  }
  MeasureEquipment(/*is_tick=*/true);
  Publish(AllJobs(), /*is_tick=*/false);
}

void Sampler::Stop() {
  if (!history_.keeps_checkpoints()) return;
  is_stopping_ = true;
  Tick();
  for (auto& [sequence, job] : jobs_) {
    if (job.is_resumable()) history_.AddCheckpoint(job.MakeCheckpoint());
  }
}

}  // namespace jobtop

#include "daemon/sampling/figures/job_figures.h"

#include <algorithm>
#include <utility>

#include "common/units.h"
#include "model/timeline.h"

namespace jobtop {

void JobFigures::SetStart(Instant start) {
  start_ = start;
  cpu_rate_ = throttled_rate_ = read_rate_ = write_rate_ = Rate(start.uptime);
  timeline_uptime_ = tick_uptime_ = start.uptime;
}

void JobFigures::SetCpu(const CpuTime& time) {
  usage_.set_cpu_seconds(time.seconds);
  if (!time.user_share) return;
  usage_.set_cpu_user_seconds(time.seconds * *time.user_share);
  usage_.set_cpu_system_seconds(time.seconds - usage_.cpu_user_seconds());
}

void JobFigures::SetLevels(const MemoryLevels& levels) {
  activity_.set_memory_used_bytes(levels.used_bytes);
  activity_.set_tmpfs_bytes(levels.tmpfs_bytes);
  usage_.set_tmpfs_peak_bytes(std::max(usage_.tmpfs_peak_bytes(), levels.tmpfs_bytes));
  if (levels.cache_bytes) {
    activity_.set_cache_bytes(*levels.cache_bytes);
    usage_.set_cache_peak_bytes(std::max(usage_.cache_peak_bytes(), *levels.cache_bytes));
  }
  if (levels.swap_bytes) {
    activity_.set_swap_bytes(*levels.swap_bytes);
    usage_.set_swap_peak_bytes(std::max(usage_.swap_peak_bytes(), *levels.swap_bytes));
  }
}

void JobFigures::SetIo(const ProcIo& io, v1::Source source) {
  sources_.set_io(source);
  usage_.set_read_bytes(io.read_bytes);
  usage_.set_write_bytes(io.write_bytes);
  usage_.set_storage_read_bytes(io.storage_read_bytes);
  usage_.set_storage_write_bytes(io.storage_write_bytes);
}

void JobFigures::RaisePeak(const MemoryPeak::Range& range) {
  usage_.set_memory_peak_bytes(std::max(usage_.memory_peak_bytes(), range.bytes));
  upper_bytes_ = std::max(upper_bytes_, range.upper_bytes);
  seen_upper_bytes_ = std::max(seen_upper_bytes_, range.upper_bytes - range.unseen_bytes);
  SetUpperFigures();
  const double time = WallTimeAt(std::max(range.uptime, start_.uptime));
  AddPeak(v1::QUANTITY_MEMORY, time, time, static_cast<double>(range.bytes), timeline_);
}

// Without a cgroup or exit records, the page faults of unseen processes do not tell whether those
// ran together or in turn. The brief processes that samples did meet give a tighter bound.
void JobFigures::SetUpperFigures() {
  const uint64_t unseen =
      std::min(upper_bytes_ - seen_upper_bytes_, brief_processes_bytes_.value_or(UINT64_MAX));
  usage_.set_memory_peak_upper_bytes(seen_upper_bytes_ + unseen);
  usage_.set_memory_need_bytes(need_.bytes() + unseen);
}

void JobFigures::AddCgroup(const CgroupReading& reading, double uptime) {
  totals_uptime_ = uptime;
  if (reading.cpu) {
    if (!has_cgroup_cpu()) cpu_rate_ = Rate(start_.uptime);
    sources_.set_cpu(v1::SOURCE_CGROUP);
    SetCpu(*reading.cpu);
  }
  if (reading.throttled_seconds) usage_.set_cpu_throttled_seconds(*reading.throttled_seconds);
  if (reading.oom_kills) {
    // The kernel also kills when the whole node is short of memory, which says nothing of the
    // limit.
    if (*reading.oom_kills > usage_.oom_kills() && reading.limit_ooms.value_or(1) > 0) {
      killed_since_poll_ = true;
    }
    usage_.set_oom_kills(*reading.oom_kills);
  }
  if (reading.cpu_wait_seconds) usage_.set_cpu_wait_seconds(*reading.cpu_wait_seconds);
  if (reading.memory_wait_seconds) usage_.set_memory_wait_seconds(*reading.memory_wait_seconds);
  if (reading.io_wait_seconds) usage_.set_io_wait_seconds(*reading.io_wait_seconds);
  huge_page_bytes_ = reading.huge_page_bytes.value_or(0);
  if (!reading.memory) return;
  kernel_keeps_peak_ = reading.memory->charge.peak_bytes.has_value();
  AddCgroupMemory(*reading.memory, uptime);
}

void JobFigures::AddCgroupMemory(const CgroupMemory& memory, double uptime) {
  sources_.set_memory(v1::SOURCE_CGROUP);
  MemoryLevels levels = memory.levels;
  levels.used_bytes += huge_page_bytes_;
  SetLevels(levels);
  cgroup_faults_ = std::max(cgroup_faults_, levels.faults);
  const auto with_huge_pages = [this](std::optional<uint64_t> bytes) {
    return bytes ? std::optional(*bytes + huge_page_bytes_) : bytes;
  };
  need_.AddPoll(memory, huge_page_bytes_);
  peak_.AddPoll({.uptime = uptime,
                 .used_bytes = levels.used_bytes,
                 .used_upper_bytes = levels.used_bytes + levels.unattributed_bytes,
                 .tmpfs_bytes = levels.tmpfs_bytes,
                 .cache_bytes = levels.cache_bytes.value_or(0),
                 .kernel_bytes = levels.kernel_bytes,
                 .charged_peak_bytes = with_huge_pages(memory.charge.peak_bytes),
                 .limit_bytes = with_huge_pages(memory.limit_bytes),
                 .killed = std::exchange(killed_since_poll_, false)});
}

void JobFigures::BeginReadingProcesses() {
  peak_.BeginReadingProcesses();
  faults_before_reading_ = cgroup_faults_;
}

void JobFigures::AddProcesses(ProcessTotals totals, double uptime) {
  activity_.set_process_count(totals.count);
  if (totals.virtual_bytes > usage_.virtual_peak_bytes())
    usage_.set_virtual_peak_bytes(totals.virtual_bytes);
  largest_high_water_bytes_ = totals.largest_high_water_bytes;
  if (totals.run_queue_seconds) usage_.set_run_queue_seconds(*totals.run_queue_seconds);
  if (totals.cpu_seconds) sources_.set_commands(totals.source);
  if (totals.cpu_seconds && !has_cgroup_cpu()) {
    sources_.set_cpu(totals.source);
    SetCpu({.seconds = *totals.cpu_seconds});
  }
  ProcessEvidence& evidence = totals.evidence;
  if (const std::optional<ProcIo>& io = totals.io) {
    evidence.io = Excess(*io, {.read_bytes = usage_.read_bytes(),
                               .write_bytes = usage_.write_bytes(),
                               .storage_read_bytes = usage_.storage_read_bytes(),
                               .storage_write_bytes = usage_.storage_write_bytes()});
    SetIo(*io, totals.source);
  }
  if (totals.memory && !has_cgroup_memory()) {
    const ProcessLevels& levels = *totals.memory;
    sources_.set_memory(totals.source);
    SetLevels(levels.least);
    peak_.AddPoll({.uptime = uptime,
                   .used_bytes = levels.least.used_bytes,
                   .used_upper_bytes = levels.used_upper_bytes,
                   .tmpfs_bytes = levels.tmpfs_upper_bytes});
    peak_.BeginReadingProcesses();
    RaisePeak(
        {.bytes = levels.earlier_bytes, .upper_bytes = levels.earlier_bytes, .uptime = uptime});
  }

  // A cgroup also counts the faults of processes that nobody waited for, but some faults twice.
  const uint64_t unseen =
      std::max(totals.waited_faults, Excess(faults_before_reading_, totals.seen_faults));
  evidence.unseen_faults = Excess(unseen, unseen_faults_);
  unseen_faults_ += evidence.unseen_faults;
  const MemoryPeak::Range range = peak_.EndWindow(evidence);
  if (sources_.memory() == v1::SOURCE_UNSPECIFIED) return;
  const uint64_t earlier_bytes = totals.memory ? totals.memory->earlier_bytes : 0;
  totals.need_evidence.exited_high_water_bytes = totals.exited_high_water_bytes;
  need_.EndWindow(std::max(range.upper_bytes - range.unseen_bytes, earlier_bytes),
                  totals.need_evidence, activity_, usage_);
  brief_processes_bytes_ = totals.brief_processes_bytes;
  RaisePeak(range);
}

void JobFigures::CompleteCpuTime(const ProcessTotals& totals) {
  if (!has_cgroup_cpu() || totals.cpu_seconds.value_or(0) <= usage_.cpu_seconds()) return;
  CpuTime time{.seconds = totals.cpu_seconds.value_or(0)};
  if (usage_.has_cpu_user_seconds())
    time.user_share =
        usage_.cpu_seconds() > 0 ? usage_.cpu_user_seconds() / usage_.cpu_seconds() : 1;
  SetCpu(time);
}

void JobFigures::AddWaitReport(const WaitReport& report, double uptime) {
  const double waited = report.user_seconds + report.system_seconds;
  // The samples' total is the higher one if a process was not waited for.
  CpuTime time{.seconds = std::max(waited, usage_.cpu_seconds())};
  if (waited > 0) time.user_share = report.user_seconds / waited;
  SetCpu(time);
  const uint64_t bytes = report.largest_rss_bytes > largest_high_water_bytes_
                             ? peak_.WithUnrecordedHighWater(report.largest_rss_bytes)
                             : 0;
  need_.EndWindow(bytes, {}, activity_, usage_);
  RaisePeak({.bytes = bytes, .upper_bytes = bytes, .uptime = uptime});
  ExtendTimeline(uptime);
  if (sources_.cpu() == v1::SOURCE_EXITS) return;
  sources_.set_cpu(v1::SOURCE_WAIT);
  sources_.set_memory(v1::SOURCE_WAIT);
  if (usage_.has_read_bytes()) sources_.set_io(v1::SOURCE_WAIT);
}

void JobFigures::ExtendTimeline(double uptime) {
  const double from = WallTimeAt(timeline_uptime_);
  timeline_uptime_ = std::max(timeline_uptime_, uptime);
  const double to = WallTimeAt(timeline_uptime_);
  const auto add = [&](v1::Quantity quantity, auto now, auto before) {
    AddTotal(quantity, from, to, static_cast<double>(std::max(now, before) - before), timeline_);
  };
  if (usage_.has_cpu_seconds()) {
    add(v1::QUANTITY_CPU, usage_.cpu_seconds(), in_timeline_.cpu_seconds());
  }
  if (usage_.has_read_bytes()) {
    add(v1::QUANTITY_READ, usage_.read_bytes(), in_timeline_.read_bytes());
    add(v1::QUANTITY_WRITE, usage_.write_bytes(), in_timeline_.write_bytes());
  }
  if (activity_.has_memory_used_bytes()) {
    const uint64_t used = activity_.memory_used_bytes();
    const auto mean = static_cast<double>(std::exchange(timeline_used_bytes_, used) + used) / 2;
    AddTotal(v1::QUANTITY_MEMORY, from, to, mean * (to - from), timeline_);
  }
  // A cgroup's count can start below the one from /proc that it replaces.
  const double cpu_seconds = std::max(usage_.cpu_seconds(), in_timeline_.cpu_seconds());
  in_timeline_ = usage_;
  in_timeline_.set_cpu_seconds(cpu_seconds);
}

void JobFigures::UpdateRates(double uptime, bool is_tick, bool has_new_io) {
  ExtendTimeline(uptime);
  if (usage_.has_cpu_seconds()) cpu_rate_.Observe(uptime, usage_.cpu_seconds(), is_tick);
  if (has_new_io && usage_.has_read_bytes()) {
    read_rate_.Observe(uptime, static_cast<double>(usage_.read_bytes()), is_tick);
    write_rate_.Observe(uptime, static_cast<double>(usage_.write_bytes()), is_tick);
  }
  if (usage_.has_cpu_throttled_seconds()) {
    throttled_rate_.Observe(uptime, usage_.cpu_throttled_seconds(), is_tick);
  }
  if (const auto rate = throttled_rate_.per_second())
    activity_.set_cpu_throttled_percent(100 * *rate);
  const auto note = [&](v1::Quantity quantity, const Rate& rate) {
    const double level = rate.per_second().value_or(0);
    if (is_tick && rate.settled()) {
      AddPeak(quantity, WallTimeAt(tick_uptime_), WallTimeAt(uptime), level, timeline_);
    }
    return level;
  };
  if (cpu_rate_.per_second()) activity_.set_cpu_percent(100 * note(v1::QUANTITY_CPU, cpu_rate_));
  if (read_rate_.per_second()) {
    activity_.set_read_bytes_per_second(note(v1::QUANTITY_READ, read_rate_));
    activity_.set_write_bytes_per_second(note(v1::QUANTITY_WRITE, write_rate_));
  }
  if (is_tick) tick_uptime_ = uptime;
}

void JobFigures::Describe(v1::Part& part) const {
  part.set_start_time(start_.wall);
  *part.mutable_usage() = usage_;
  part.mutable_provenance()->MergeFrom(sources_);
  if (timeline_.series_size() > 0) *part.mutable_timeline() = timeline_;
}

void JobFigures::Save(store::Checkpoint& checkpoint) const {
  checkpoint.set_start_uptime(start_.uptime);
  checkpoint.set_sample_uptime(timeline_uptime_);
  peak_.Save(*checkpoint.mutable_memory());
  checkpoint.mutable_memory()->set_unexplained_faults(unseen_faults_);
}

void JobFigures::Restore(const store::Checkpoint& checkpoint) {
  const v1::Part& part = checkpoint.part();
  const double uptime = checkpoint.sample_uptime();
  start_ = {.wall = part.start_time(), .uptime = checkpoint.start_uptime()};
  usage_ = in_timeline_ = part.usage();
  sources_ = part.provenance();
  sources_.clear_gaps();
  sources_.clear_interval_seconds();
  cpu_rate_ = Rate(uptime, usage_.cpu_seconds());
  throttled_rate_ = Rate(uptime, usage_.cpu_throttled_seconds());
  read_rate_ = Rate(uptime, static_cast<double>(usage_.read_bytes()));
  write_rate_ = Rate(uptime, static_cast<double>(usage_.write_bytes()));
  peak_.Restore(checkpoint.memory(), uptime);
  need_.Restore(usage_);
  upper_bytes_ = seen_upper_bytes_ = usage_.memory_peak_upper_bytes();
  unseen_faults_ = checkpoint.memory().unexplained_faults();
  AddOverTime(part.timeline(), timeline_);
  timeline_uptime_ = tick_uptime_ = uptime;
  timeline_used_bytes_ = checkpoint.memory().used_bytes();
}

}  // namespace jobtop

#include "daemon/ledger/tally.h"

#include <algorithm>

namespace jobtop {

void Tally::SetStart(double uptime) {
  start_uptime_ = uptime;
  cpu_rate_ = read_rate_ = write_rate_ = Rate(uptime);
}

void Tally::SetCpu(const CpuTime& time) {
  usage_.set_cpu_seconds(time.seconds);
  if (!time.user_share) return;
  usage_.set_cpu_user_seconds(time.seconds * *time.user_share);
  usage_.set_cpu_system_seconds(time.seconds - usage_.cpu_user_seconds());
}

void Tally::RaisePeak(uint64_t bytes) {
  usage_.set_memory_peak_bytes(std::max(usage_.memory_peak_bytes(), bytes));
  if (usage_.has_memory_peak_upper_bytes()) {
    usage_.set_memory_peak_upper_bytes(std::max(usage_.memory_peak_upper_bytes(), bytes));
  }
}

void Tally::AddMemory(const MemoryLevels& levels) {
  activity_.set_memory_used_bytes(levels.used_bytes);
  RaisePeak(levels.used_bytes);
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

void Tally::AddCgroup(const CgroupReading& reading) {
  if (reading.cpu) {
    if (!has_cgroup_cpu()) cpu_rate_ = Rate(start_uptime_);
    sources_.set_cpu(v1::SOURCE_CGROUP);
    SetCpu(*reading.cpu);
  }
  if (reading.throttled_seconds) usage_.set_cpu_throttled_seconds(*reading.throttled_seconds);
  if (reading.oom_kills) usage_.set_oom_kills(*reading.oom_kills);
  if (reading.cpu_wait_seconds) usage_.set_cpu_wait_seconds(*reading.cpu_wait_seconds);
  if (reading.memory_wait_seconds) usage_.set_memory_wait_seconds(*reading.memory_wait_seconds);
  if (reading.io_wait_seconds) usage_.set_io_wait_seconds(*reading.io_wait_seconds);
  if (!reading.memory) return;

  sources_.set_memory(v1::SOURCE_CGROUP);
  const uint64_t huge_page_bytes = reading.huge_page_bytes.value_or(0);
  MemoryLevels levels = *reading.memory;
  levels.used_bytes += huge_page_bytes;
  AddMemory(levels);
  if (!reading.charged_peak_bytes) return;
  // The kernel's peak catches spikes between samples, but page cache is part of it.
  const uint64_t charged = *reading.charged_peak_bytes;
  usage_.set_memory_peak_upper_bytes(std::max(
      {usage_.memory_peak_upper_bytes(), usage_.memory_peak_bytes(), charged + huge_page_bytes}));
  RaisePeak(charged - std::min(charged, usage_.cache_peak_bytes()));
}

void Tally::AddProcesses(const ProcessTotals& totals) {
  activity_.set_process_count(totals.count);
  if (totals.cpu_seconds && !has_cgroup_cpu()) {
    sources_.set_cpu(v1::SOURCE_PROC);
    SetCpu({.seconds = *totals.cpu_seconds});
  }
  if (totals.memory && !has_cgroup_memory()) {
    sources_.set_memory(v1::SOURCE_PROC);
    AddMemory(*totals.memory);
  }
  if (totals.io) {
    sources_.set_io(v1::SOURCE_PROC);
    usage_.set_read_bytes(totals.io->read_bytes);
    usage_.set_write_bytes(totals.io->write_bytes);
    usage_.set_storage_read_bytes(totals.io->storage_read_bytes);
    usage_.set_storage_write_bytes(totals.io->storage_write_bytes);
  }
}

void Tally::AddWaitReport(const WaitReport& report) {
  const double waited = report.user_seconds + report.system_seconds;
  // Samples are higher where a process was not waited for.
  CpuTime time{.seconds = std::max(waited, usage_.cpu_seconds())};
  if (waited > 0) time.user_share = report.user_seconds / waited;
  SetCpu(time);
  RaisePeak(report.largest_rss_bytes);
  sources_.set_cpu(v1::SOURCE_WAIT);
  sources_.set_memory(v1::SOURCE_WAIT);
  if (usage_.has_read_bytes()) sources_.set_io(v1::SOURCE_WAIT);
}

void Tally::UpdateRates(double uptime, bool is_tick) {
  if (usage_.has_cpu_seconds()) cpu_rate_.Observe(uptime, usage_.cpu_seconds(), is_tick);
  if (usage_.has_read_bytes()) {
    read_rate_.Observe(uptime, static_cast<double>(usage_.read_bytes()), is_tick);
    write_rate_.Observe(uptime, static_cast<double>(usage_.write_bytes()), is_tick);
  }
  if (const auto rate = cpu_rate_.per_second()) activity_.set_cpu_percent(100 * *rate);
  if (const auto rate = read_rate_.per_second()) activity_.set_read_bytes_per_second(*rate);
  if (const auto rate = write_rate_.per_second()) activity_.set_write_bytes_per_second(*rate);
}

}  // namespace jobtop

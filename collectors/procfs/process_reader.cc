#include "collectors/procfs/process_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/units.h"

namespace jobtop {

ProcessReading ProcessReader::Read(ProcessFiles wanted) {
  const auto read = [this](KernelFile& file, absl::string_view name) {
    return file.Read(proc_->root(), absl::StrCat(pid_, name)).value_or("");
  };
  ProcessReading reading;
  // An open file stays with its process. Otherwise the start time in stat has to prove that this is
  // still ours.
  const bool is_same_process = io_.held();
  reading.io = ParseProcIo(read(io_, "/io"));
  reading.stat_is_reused = wanted.may_reuse_stat && is_same_process && reading.io && last_stat_;
  if (reading.stat_is_reused) {
    reading.stat = last_stat_;
  } else if (!ReadStat(reading)) {
    return {.gone = true};
  }

  if (wanted.status || (reading.stat && MemoryHasMoved(*reading.stat))) {
    reading.status = ParseProcStatus(read(status_, "/status"));
    if (reading.status && !CatchUpWithFaults(reading)) return {.gone = true};
    faults_at_status_ = reading.stat ? reading.stat->faults : 0;
    rss_at_status_ = reading.stat ? reading.stat->rss_bytes : 0;
  }
  if (wanted.children_io && reading.io && reading.status && reading.status->real_uid == 0) {
    reading.children_io = WithoutThreads(*reading.io);
  }
  if (wanted.run_queue && reading.stat)
    reading.run_queue_seconds = ReadRunQueueSeconds(reading.stat->threads);
  if (reading.status) reading.rss_bytes = reading.status->rss_bytes;
  if (wanted.statm && !reading.rss_bytes) reading.rss_bytes = ReadResidentBytes(reading.stat);
  last_stat_ = reading.stat;
  ReadMemoryFromLiveThread(reading);
  return reading;
}

std::optional<uint64_t> ProcessReader::ReadResidentBytes(const std::optional<ProcStat>& stat) {
  const auto memory = stat ? std::optional(std::pair(stat->faults, stat->rss_bytes)) : std::nullopt;
  if (std::exchange(memory_at_statm_, memory) != memory || !statm_bytes_) {
    statm_bytes_ =
        ParseProcStatm(statm_.Read(proc_->root(), absl::StrCat(pid_, "/statm")).value_or(""));
  }
  if (!statm_bytes_ && stat) return stat->rss_bytes;
  return statm_bytes_;
}

bool ProcessReader::ReadStat(ProcessReading& reading) {
  const absl::StatusOr<std::string> text = stat_.Read(proc_->root(), absl::StrCat(pid_, "/stat"));
  if (!text.ok()) return !IsGone(text.status());
  reading.stat = ParseProcStat(*text);
  if (!reading.stat) return true;
  if (!start_uptime_) start_uptime_ = reading.stat->start_uptime;
  return reading.stat->start_uptime == *start_uptime_ && reading.stat->state != 'X';
}

// Reads stat again if the faults between the reads of stat and status can matter. Those that mapped
// much of a file would later pass for memory. And without the last faults of a spike that is over,
// the top of that spike would pass for a mapped file.
bool ProcessReader::CatchUpWithFaults(ProcessReading& reading) {
  constexpr uint64_t kHarmlessBytes = 16 * kMiB;
  const uint64_t mapped = reading.status->mapped_file_bytes.value_or(0);
  const bool mapped_more =
      Excess(mapped, std::exchange(mapped_at_status_, mapped)) > kHarmlessBytes;
  const uint64_t mark = reading.status->high_water_bytes.value_or(0);
  const bool spiked = std::exchange(high_water_at_status_, mark) < mark &&
                      mark > reading.status->rss_bytes.value_or(0) + kMiB;
  return !(mapped_more || spiked) || ReadStat(reading);
}

// Even a few faults matter, because one fault can bring a huge page.
bool ProcessReader::MemoryHasMoved(const ProcStat& stat) const {
  constexpr uint64_t kFewFaults = 4;
  return stat.faults >= faults_at_status_ + kFewFaults ||
         Distance(stat.rss_bytes, rss_at_status_) >= kMiB;
}

std::string ProcessReader::ThreadFile(pid_t thread, absl::string_view name) const {
  return proc_->root().Read(absl::StrCat(pid_, "/task/", thread, "/", name), kMiB).value_or("");
}

// A process whose first thread has exited looks like a zombie without memory (fs/proc/array.c).
void ProcessReader::ReadMemoryFromLiveThread(ProcessReading& reading) const {
  if (!reading.stat || reading.stat->state != 'Z' || reading.stat->threads <= 1) return;
  for (const pid_t thread : proc_->ListThreads(pid_)) {
    const std::optional<ProcStatus> status = ParseProcStatus(ThreadFile(thread, "status"));
    if (!status || !status->rss_bytes) continue;
    reading.status = status;
    reading.rss_bytes = status->rss_bytes;
    reading.stat->state = ParseProcStat(ThreadFile(thread, "stat")).value_or(*reading.stat).state;
    return;
  }
}

// The kernel keeps no sum for the process: /proc/PID/schedstat is that of its first thread
// (fs/proc/base.c).
std::optional<double> ProcessReader::ReadRunQueueSeconds(uint32_t thread_count) {
  constexpr size_t kMaxThreads = 4096;
  std::vector<pid_t> threads = thread_count > 1 ? proc_->ListThreads(pid_) : std::vector{pid_};
  threads.resize(std::min(threads.size(), kMaxThreads));
  std::map<pid_t, double> before = std::exchange(thread_run_queue_seconds_, {});
  for (const pid_t thread : threads) {
    const std::optional<double> seconds = ParseRunQueueSeconds(
        thread == pid_ ? proc_->root().Read(absl::StrCat(pid_, "/schedstat"), kKiB).value_or("")
                       : ThreadFile(thread, "schedstat"));
    const double counted = before[thread];
    thread_run_queue_seconds_[thread] = seconds.value_or(counted);
    if (seconds)
      run_queue_seconds_ = run_queue_seconds_.value_or(0) + std::max(0.0, *seconds - counted);
  }
  return run_queue_seconds_;
}

ProcIo ProcessReader::WithoutThreads(ProcIo io) {
  constexpr size_t kMaxThreads = 64;  // Beyond this many, the threads that have ended are merged.
  const std::vector<pid_t> live = proc_->ListThreads(pid_);
  if (thread_io_.size() > kMaxThreads) {
    ProcIo& ended = thread_io_[0];
    std::erase_if(thread_io_, [&](const auto& entry) {
      if (entry.first == 0 || std::ranges::count(live, entry.first) > 0) return false;
      for (const auto counter : kIoCounters) ended.*counter += entry.second.*counter;
      return true;
    });
  }
  for (const pid_t thread : live) {
    if (const auto own = ParseProcIo(ThreadFile(thread, "io"))) thread_io_[thread] = *own;
  }
  for (const auto& [thread, own] : thread_io_) io = Excess(io, own);
  return io;
}

}  // namespace jobtop

#include "collectors/procfs/process_reader.h"

#include "absl/strings/str_cat.h"
#include "common/units.h"

namespace jobtop {

ProcessReading ProcessReader::Read(ProcessFiles wanted) {
  const auto read = [this](KernelFile& file, absl::string_view name) {
    return file.Read(proc_->root(), absl::StrCat(pid_, name)).value_or("");
  };
  ProcessReading reading;
  reading.io = ParseProcIo(read(io_, "/io"));
  // The start time in stat proves that this is still our process.
  if (!ReadStat(reading)) return {.gone = true};

  if (wanted.status) reading.status = ParseProcStatus(read(status_, "/status"));
  if (reading.status) reading.rss_bytes = reading.status->rss_bytes;
  if (wanted.statm && !reading.rss_bytes)
    reading.rss_bytes = ParseProcStatm(read(statm_, "/statm"));
  if (reading.stat && wanted.statm && !reading.rss_bytes)
    reading.rss_bytes = reading.stat->rss_bytes;
  if (reading.stat && reading.stat->state == 'Z' && reading.stat->threads > 1) {
    ReadMemoryFromLiveThread(reading);
  }
  return reading;
}

bool ProcessReader::ReadStat(ProcessReading& reading) {
  const absl::StatusOr<std::string> text = stat_.Read(proc_->root(), absl::StrCat(pid_, "/stat"));
  if (!text.ok()) return !IsGone(text.status());
  reading.stat = ParseProcStat(*text);
  if (!reading.stat) return true;
  if (!start_uptime_) start_uptime_ = reading.stat->start_uptime;
  return reading.stat->start_uptime == *start_uptime_ && reading.stat->state != 'X';
}

// A process whose first thread has exited looks like a zombie without memory.
void ProcessReader::ReadMemoryFromLiveThread(ProcessReading& reading) const {
  const std::string tasks = absl::StrCat(pid_, "/task");
  const absl::StatusOr<std::vector<Directory::Entry>> threads = proc_->root().Subdirectories(tasks);
  if (!threads.ok()) return;
  for (const Directory::Entry& thread : *threads) {
    const auto read = [&](absl::string_view name) {
      return proc_->root().Read(absl::StrCat(tasks, "/", thread.name, name), kMiB).value_or("");
    };
    const std::optional<ProcStatus> status = ParseProcStatus(read("/status"));
    if (!status || !status->rss_bytes) continue;
    reading.status = status;
    reading.rss_bytes = status->rss_bytes;
    reading.stat->state = ParseProcStat(read("/stat")).value_or(*reading.stat).state;
    return;
  }
}

}  // namespace jobtop

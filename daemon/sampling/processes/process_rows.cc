#include "daemon/sampling/processes/process_rows.h"

#include <algorithm>
#include <string>

#include "daemon/sampling/processes/inspector.h"

namespace jobtop {
namespace {

constexpr double kCommandReadsPerSecond = 50;
constexpr double kCommandLifeSeconds = 3;

v1::Process RowOf(pid_t pid, const ProcStat& stat, const TrackedProcess& process) {
  v1::Process row;
  row.set_pid(pid);
  row.set_parent_pid(stat.parent);
  row.set_state(std::string(1, process.ShownState()));
  row.set_threads(stat.threads);
  row.set_name(stat.name);
  if (process.status && process.status->real_uid == process.command_uid)
    row.set_command(process.command);
  row.set_cpu_seconds(process.LatestCpuSeconds());
  row.set_step(process.place->step);
  row.set_login(process.place->login);
  if (process.status) row.set_uid(process.status->real_uid);
  if (process.rss_bytes) row.set_rss_bytes(*process.rss_bytes);
  if (const auto rate = process.cpu_rate.per_second()) row.set_cpu_percent(100 * *rate);
  if (const auto rate = process.read_rate.per_second()) row.set_read_bytes_per_second(*rate);
  if (const auto rate = process.write_rate.per_second()) row.set_write_bytes_per_second(*rate);
  DescribeInspection(process.inspection, row);
  return row;
}

}  // namespace

void CommandLineReader::PlanReads(double uptime, TrackedProcesses& processes, GuardedReads& reads) {
  const double command_life =
      std::max(kCommandLifeSeconds, static_cast<double>(processes.size()) / kCommandReadsPerSecond);
  for (auto& [pid, process] : processes) {
    if (!process.shown() || process.is_off_screen) continue;
    if (process.command_uptime &&
        (!process.ran_since_command || uptime - *process.command_uptime < command_life)) {
      continue;
    }
    if (process.command_read == nullptr) {
      process.command_read = std::make_shared<CommandRead>(proc_, pid);
    }
    if (process.command_read->busy()) continue;
    reads.Add(process.command_read, stuck_);
    read_uptime_ = uptime;
  }
}

void CommandLineReader::ApplyReads(TrackedProcesses& processes) const {
  for (auto& [pid, process] : processes) {
    if (process.command_read == nullptr || !process.command_read->TakeResult()) continue;
    const std::shared_ptr<CommandRead> read = std::exchange(process.command_read, nullptr);
    if (!read->status) continue;
    process.command = std::move(read->text);
    process.command_uid = read->status->real_uid;
    if (process.status) process.status->real_uid = process.command_uid;
    // The text is empty for a moment during exec.
    if (!process.command.empty() || process.is_zombie()) process.command_uptime = read_uptime_;
    process.ran_since_command = false;
  }
}

std::vector<v1::Process> RowsOf(const TrackedProcesses& processes) {
  std::vector<v1::Process> rows;
  rows.reserve(processes.size());
  for (const auto& [pid, process] : processes) {
    if (process.stat && process.shown()) rows.push_back(RowOf(pid, *process.stat, process));
  }
  return rows;
}

}  // namespace jobtop

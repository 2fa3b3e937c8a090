// The functions of Job that put its state into a record or a checkpoint, and take it back.
#include <algorithm>
#include <utility>

#include "common/units.h"
#include "daemon/sampling/job.h"
#include "daemon/sampling/processes/census.h"
#include "daemon/sampling/processes/inspector.h"
#include "daemon/sampling/processes/process_rows.h"
#include "model/merge.h"

namespace jobtop {
namespace {

// Lowers the upper bound of the peak, and the need, to what the node can have held.
void LimitToNodeMemory(uint64_t node_bytes, v1::Usage& usage) {
  if (usage.memory_peak_upper_bytes() <= node_bytes) return;
  usage.set_memory_peak_upper_bytes(std::max(node_bytes, usage.memory_peak_bytes()));
  usage.set_memory_need_bytes(
      std::min(usage.memory_need_bytes(), node_bytes + usage.swap_peak_bytes()));
}

// A process's own peak can include files that it mapped between two samples, and so can exceed the
// peak of the whole job.
void LimitCommandsToJobPeak(v1::Part& part) {
  const uint64_t most = part.usage().memory_peak_bytes();
  for (v1::Command& row : *part.mutable_commands()) {
    if (most > 0 && row.memory_peak_bytes() > most) row.set_memory_peak_bytes(most);
  }
}

}  // namespace

SharedPart Job::Record() {
  if (record_ != nullptr) return record_;
  auto record = std::make_shared<PartRecord>();
  v1::Part& part = record->part;
  part = header_;
  identity_.Describe(part);
  steps_.Describe(part);
  confinement_.Describe(part);
  survey_.Describe(part);
  figures_.Describe(part);
  equipment_.Describe(part);  // This adds to the timeline that the figures have set.
  *part.mutable_progress() = progress_.progress();
  hang_.Describe(part);
  if (const std::optional<uint64_t> bytes = node_.machine.memory_bytes)
    LimitToNodeMemory(*bytes, *part.mutable_usage());
  if (part.usage().has_cpu_seconds()) {
    if (!commands_) commands_ = processes_.Commands();
    *part.mutable_commands() = commands_->Rows(part.usage().cpu_seconds());
    LimitCommandsToJobPeak(part);
  }
  if (!closed()) {
    part.set_end_time(figures_.WallTimeAt(figures_.totals_uptime()));
    *part.mutable_activity() = figures_.activity();
    if (last_sample_.viewing.processes) {
      for (v1::Process& row : record->processes.emplace(RowsOf(processes_.all()))) {
        equipment_.Describe(row);
        profile_.Describe(row);
      }
      record->awaits_ranks = AwaitsRanks(processes_.all());
    }
    if (last_sample_.viewing.census)
      record->census = MakeCensus(processes_.all(), last_sample_.uptime);
  }
  profile_.Describe(part);
  phases_.Describe(part);
  if (!is_untracked()) events_.Describe(part);
  record->last_census = survey_.last_census();
  return record_ = std::move(record);
}

CheckpointSchedule::Milestones Job::CurrentMilestones() const {
  return {.identified = identity_.knows_owner() && figures_.usage().has_cpu_seconds(),
          .ended_processes = processes_.ended_count(),
          .memory_peak_mib = figures_.usage().memory_peak_bytes() / kMiB,
          .oom_kills = figures_.usage().oom_kills(),
          .steps = steps_.step_count(),
          .event_changes = events_.changes()};
}

bool Job::WantsCheckpoint(size_t jobs_on_node) const {
  return !closed() && is_resumable() &&
         checkpoints_.IsDue(
             last_sample_, figures_.start().uptime, CurrentMilestones(),
             {.jobs_on_node = jobs_on_node, .processes_of_job = processes_.all().size()});
}

store::Checkpoint Job::MakeCheckpoint() {
  checkpoints_.NoteWritten(last_sample_.uptime, CurrentMilestones());
  store::Checkpoint checkpoint;
  *checkpoint.mutable_part() = Record()->part;
  figures_.Save(checkpoint);
  profile_.Save(checkpoint);
  checkpoint.mutable_memory()->set_node_huge_faults(last_sample_.huge_faults.before);
  scope_->Save(*checkpoint.mutable_scope());
  processes_.Save(*checkpoint.mutable_processes());
  return checkpoint;
}

bool Job::Resume(const store::Checkpoint& checkpoint) {
  const v1::Part& part = checkpoint.part();
  if (part.boot_id() != header_.boot_id() || !scope_->Restore(checkpoint.scope())) return false;
  header_.set_sequence(part.sequence());
  *header_.mutable_runtimes() = part.runtimes();
  if (part.has_first_oom_kill()) *header_.mutable_first_oom_kill() = part.first_oom_kill();
  if (part.has_script_exit()) *header_.mutable_script_exit() = part.script_exit();
  *header_.mutable_provenance()->mutable_gaps() = part.provenance().gaps();
  AddGap(v1::GAP_RESTARTED, *header_.mutable_provenance());
  identity_.Restore(part);
  figures_.Restore(checkpoint);
  equipment_.Restore(part);
  profile_.Restore(checkpoint);
  progress_.Restore(part);
  hang_.Restore(part);
  events_.Restore(part);
  steps_.Restore(part);
  phases_.Restore(part);
  confinement_.Restore(part);
  survey_.Restore(part);
  processes_.Restore(checkpoint.processes(), checkpoint.sample_uptime());
  if (HasGap(part.provenance(), v1::GAP_EXITS_LOST)) processes_.exit_losses().MarkLost();
  last_sample_.huge_faults.before = checkpoint.memory().node_huge_faults();
  start_is_known_ = true;
  return true;
}

}  // namespace jobtop

#include "daemon/sampling/job_identity.h"

namespace jobtop {
namespace {

constexpr size_t kMaxReadsOfSample = 2;
constexpr size_t kMaxEnvironmentsTried = 32;

}  // namespace

void JobIdentity::FindOwner(const std::vector<ProcessGroup>& groups, const ProcessSet& processes) {
  // Only the processes that the scheduler started count, because further down sudo or a container
  // can change the user. An adopted login starts as root's sshd, so it shows the owner only once it
  // runs as a user.
  for (const auto& [pid, process] : processes.all()) {
    if (!process.shown() || !process.status || process.place->role == v1::ROLE_UNSPECIFIED)
      continue;
    if (process.place->login ? process.status->real_uid != 0 : processes.IsTop(process)) {
      name_.uid = process.status->real_uid;
      if (!process.place->login) return;
    }
  }
  if (name_.uid) return;
  // A process whose stat cannot be read still has a status.
  for (const ProcessGroup& group : groups) {
    if (!group.place->holds_tasks || group.pids.empty()) continue;
    const auto tracked = processes.all().find(group.pids.front());
    if (tracked != processes.all().end() && tracked->second.stat) continue;
    const std::optional<ProcStatus> status = proc_->ReadStatus(group.pids.front());
    if (status && status->real_uid != 0) name_.uid = status->real_uid;
  }
}

void JobIdentity::ReviseOwner(const ProcessSet& processes) {
  std::optional<uid_t> user;
  for (const auto& [pid, process] : processes.all()) {
    if (!process.shown() || !process.status || process.status->real_uid == 0) continue;
    if (process.status->real_uid == name_.uid) return;
    if (!user || processes.IsTop(process)) user = process.status->real_uid;
  }
  if (!user) return;
  // What the earlier owner's processes said of the job does not hold for this one.
  name_.uid = user;
  claims_.reset();
  tried_.clear();
  reads_.clear();
}

void JobIdentity::PlanReads(const std::vector<ProcessGroup>& groups, const ProcessSet& processes,
                            GuardedReads& reads) {
  if (!name_.uid) FindOwner(groups, processes);
  if (OwnerIsInDoubt()) ReviseOwner(processes);
  const auto plan = [&](pid_t pid, TextRead::Getter getter) {
    reads_.push_back(std::make_shared<TextRead>(proc_, getter, pid));
    reads.Add(reads_.back(), stuck_);
  };
  size_t titles = name_.job_id.empty() ? kMaxReadsOfSample : 0;
  size_t environments = claims_ ? 0 : kMaxReadsOfSample;
  for (const auto& [pid, process] : processes.all()) {
    if (titles + environments == 0) return;
    if (!process.stat || !process.status) continue;
    const uid_t uid = process.status->real_uid;
    if (titles > 0 && uid == 0 && process.place->may_name_job) {
      --titles;
      plan(pid, &ProcFs::ReadCommandLine);
    } else if (environments > 0 && process.shown() && uid == name_.uid &&
               tried_.size() < kMaxEnvironmentsTried &&
               tried_.emplace(pid, process.stat->name).second) {
      --environments;
      plan(pid, &ProcFs::ReadEnvironment);
    }
  }
}

void JobIdentity::ApplyReads() {
  std::erase_if(reads_, [this](const std::shared_ptr<TextRead>& read) {
    if (read->busy()) return false;
    if (!read->TakeResult()) return true;
    if (read->getter == &ProcFs::ReadCommandLine) {
      if (name_.job_id.empty()) name_.job_id = layout_.JobIdInTitle(read->text).value_or("");
    } else if (read->text.empty()) {
      // The process was caught during exec, so it may be tried again.
      std::erase_if(tried_, [&read](const auto& entry) { return entry.first == read->pid; });
    } else if (!claims_) {
      claims_ = layout_.ClaimsIn(read->text);
      if (claims_ && name_.is_guess) name_.job_id = layout_.SettleId(name_, *claims_);
    }
    return true;
  });
}

void JobIdentity::Restore(const v1::Part& part) {
  if (part.job_id() != name_.alias) name_.job_id = part.job_id();
  if (part.has_uid()) name_.uid = part.uid();
  if (part.has_claims()) claims_ = part.claims();
}

void JobIdentity::Describe(v1::Part& part) const {
  part.set_scheduler(layout_.scheduler());
  part.set_job_id(name_.job_id.empty() ? name_.alias : name_.job_id);
  if (!name_.alias.empty()) part.add_aliases(name_.alias);
  if (name_.uid) part.set_uid(*name_.uid);
  if (claims_) *part.mutable_claims() = *claims_;
}

}  // namespace jobtop

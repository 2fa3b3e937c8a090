#include "model/facts_merge.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "model/attempts.h"
#include "model/job_ids.h"
#include "model/job_states.h"
#include "model/submissions.h"

namespace jobtop {
namespace {

void FillText(const std::string& other, std::string* text) {
  if (text->empty()) *text = other;
}

// Completes the list of nodes. While a job ends, its scheduler forgets the nodes that the job has
// left.
void FillHosts(const v1::Facts& other, v1::Facts& facts) {
  for (const std::string& host : other.shared_hosts()) {
    if (std::ranges::count(facts.shared_hosts(), host) == 0) facts.add_shared_hosts(host);
  }
  FillText(other.script_host(), facts.mutable_script_host());
  if (facts.hosts_incomplete() && !other.hosts_incomplete()) {
    facts.clear_hosts_incomplete();
    *facts.mutable_hosts() = other.hosts();
    facts.clear_host_cpus();
    facts.clear_host_memory_bytes();
  }
  if (!std::ranges::equal(facts.hosts(), other.hosts())) return;
  if (facts.host_cpus().empty()) *facts.mutable_host_cpus() = other.host_cpus();
  if (facts.host_memory_bytes().empty())
    *facts.mutable_host_memory_bytes() = other.host_memory_bytes();
}

// Copies how the job ended. `other` dates from after the job's end, so its times are final too.
void CopyEnding(const v1::Facts& other, v1::Facts& facts) {
  facts.set_state(other.state());
  if (other.has_end_time()) facts.set_end_time(other.end_time());
  if (other.has_wall_seconds()) facts.set_wall_seconds(other.wall_seconds());
  if (other.has_time_limit_seconds()) facts.set_time_limit_seconds(other.time_limit_seconds());
  if (other.has_exit_code()) facts.set_exit_code(other.exit_code());
  if (other.has_exit_signal()) facts.set_exit_signal(other.exit_signal());
}

// True if `record` continues the job of `earlier`, and is not a new job that reuses its id.
bool Follows(const v1::Facts& earlier, const v1::Facts& record) {
  // A requeue resets the time of submission. An array's task is often requeued long after it has
  // failed, so a long gap is allowed there: a new array is very unlikely to give the same task the
  // same job id.
  const bool is_same_task =
      IsPartOfLargerJob(record) && earlier.display_id() == record.display_id();
  return earlier.uid() == record.uid() && earlier.user() == record.user() &&
         earlier.has_end_time() && record.has_start_time() &&
         earlier.start_time() <= record.start_time() &&
         record.submit_time() <=
             earlier.end_time() + (is_same_task ? kLongestWaitSeconds : kMaxClockSkewSeconds);
}

}  // namespace

bool IsSameAttempt(const v1::Facts& a, const v1::Facts& b) {
  if (a.job_id() != b.job_id() || a.scheduler() != b.scheduler() ||
      (a.has_uid() && b.has_uid() && a.uid() != b.uid()))
    return false;
  // Schedulers round times down, so an attempt can seem to end a second after the next one starts.
  const auto ends_before = [](const v1::Facts& first, const v1::Facts& second) {
    return first.has_end_time() && first.end_time() <= second.start_time() + 1;
  };
  return std::abs(a.start_time() - b.start_time()) < 1 || !(ends_before(a, b) || ends_before(b, a));
}

void FillNames(const v1::Facts& other, v1::Facts& facts) {
  FillText(other.cluster(), facts.mutable_cluster());
  FillText(other.user(), facts.mutable_user());
  FillText(other.group(), facts.mutable_group());
  FillText(other.name(), facts.mutable_name());
  FillText(other.queue(), facts.mutable_queue());
  FillText(other.account(), facts.mutable_account());
  FillText(other.comment(), facts.mutable_comment());
  FillText(other.work_dir(), facts.mutable_work_dir());
  FillText(other.qos(), facts.mutable_qos());
  FillText(other.cancelled_by(), facts.mutable_cancelled_by());
  FillText(other.output_path(), facts.mutable_output_path());
  FillText(other.error_path(), facts.mutable_error_path());
}

void FillFacts(const v1::Facts& other, v1::Facts& facts) {
  FillNames(other, facts);
  FillHosts(other, facts);
  if (facts.state() == v1::JOB_STATE_ENDED && HasKnownEnding(other.state()))
    CopyEnding(other, facts);
  if (!facts.has_submit_time() && other.has_submit_time())
    facts.set_submit_time(other.submit_time());
  facts.set_restarts(std::max(facts.restarts(), other.restarts()));
  if (!facts.request().has_tasks() && other.request().has_tasks())
    *facts.mutable_request() = other.request();
  if (!facts.has_limits() && other.has_limits()) *facts.mutable_limits() = other.limits();
  if (!facts.has_lustre() && other.has_lustre()) *facts.mutable_lustre() = other.lustre();
  if (!facts.has_gpu_count() && other.has_gpu_count()) facts.set_gpu_count(other.gpu_count());
  if (!facts.has_accounted_gpu_utilization() && other.has_accounted_gpu_utilization())
    facts.set_accounted_gpu_utilization(other.accounted_gpu_utilization());
  if (!facts.has_accounted_energy_joules() && other.has_accounted_energy_joules())
    facts.set_accounted_energy_joules(other.accounted_energy_joules());
  FillText(other.gpu_type(), facts.mutable_gpu_type());
}

void FillFactsFromClaims(const v1::Claims& claims, v1::Facts& facts) {
  FillText(claims.name(), facts.mutable_name());
  // Only the controller says whether a job is exclusive, and it always gives the tasks too.
  const bool has_whole_request = facts.request().has_tasks() && !facts.has_accounted();
  if (has_whole_request) return;
  if (claims.exclusive()) facts.mutable_request()->set_exclusive(true);
  if (!claims.has_tasks()) return;
  v1::JobRequest& request = *facts.mutable_request();
  request.set_tasks(claims.tasks());
  request.set_cpus_per_task(claims.cpus_per_task());
  if (claims.has_tasks_per_node()) request.set_tasks_per_node(claims.tasks_per_node());
}

std::vector<v1::Facts> MergeFacts(std::vector<v1::Facts> best_first) {
  std::vector<v1::Facts> merged;
  std::multimap<std::string, size_t> index_of_job;
  for (v1::Facts& facts : best_first) {
    if (!facts.has_start_time()) continue;
    const auto [first, last] = index_of_job.equal_range(facts.job_id());
    const auto same = std::find_if(
        first, last, [&](const auto& entry) { return IsSameAttempt(merged[entry.second], facts); });
    if (same != last) {
      FillFacts(facts, merged[same->second]);
    } else {
      index_of_job.emplace(facts.job_id(), merged.size());
      merged.push_back(std::move(facts));
    }
  }
  return merged;
}

std::vector<v1::Facts> AttemptsInRecords(std::vector<v1::Facts> records) {
  std::vector<v1::Facts> attempts;
  std::map<std::string, size_t> latest_of_job;
  for (v1::Facts& record : records) {
    const auto latest = latest_of_job.find(record.job_id());
    v1::Facts* earlier = latest == latest_of_job.end() ? nullptr : &attempts[latest->second];
    if (earlier != nullptr && !Follows(*earlier, record)) earlier = nullptr;
    if (earlier != nullptr && earlier->resized()) {
      const double wall_seconds = earlier->wall_seconds() + record.wall_seconds();
      earlier->clear_end_time();
      CopyEnding(record, *earlier);
      earlier->set_wall_seconds(wall_seconds);
      earlier->set_resized(record.resized());
      v1::Usage& used = *earlier->mutable_accounted();
      if (record.accounted().has_cpu_seconds())
        used.set_cpu_seconds(used.cpu_seconds() + record.accounted().cpu_seconds());
      if (record.accounted().memory_peak_bytes() > used.memory_peak_bytes())
        used.set_memory_peak_bytes(record.accounted().memory_peak_bytes());
      if (record.accounted().memory_peak_upper_bytes() > used.memory_peak_upper_bytes())
        used.set_memory_peak_upper_bytes(record.accounted().memory_peak_upper_bytes());
      if (record.accounted().oom_kills() > 0)
        used.set_oom_kills(used.oom_kills() + record.accounted().oom_kills());
      FillNames(record, *earlier);
      continue;
    }
    if (earlier != nullptr && record.restarts() == 0) record.set_restarts(earlier->restarts() + 1);
    latest_of_job[record.job_id()] = attempts.size();
    attempts.push_back(std::move(record));
  }
  return attempts;
}

}  // namespace jobtop

#include "daemon/sampling/sampler.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <limits>

namespace jobtop {

Sampler::Sampler(NodeContext node, std::vector<std::unique_ptr<JobFinder>> finders, Events& events,
                 Ledger& ledger, Clock clock)
    : node_(std::move(node)),
      finders_(std::move(finders)),
      events_(events),
      ledger_(ledger),
      clock_(std::move(clock)) {}

double Sampler::due_uptime() const {
  double due = std::numeric_limits<double>::infinity();
  for (const Job& job : jobs_) due = std::min(due, job.due_uptime());
  return due;
}

void Sampler::Step(bool is_tick) {
  const Ledger::Requests requests = ledger_.TakeRequests();
  events_.Dispatch();
  // A job that is ending has a few milliseconds left, so it comes before the search for new ones.
  Instant now = clock_();
  for (Job& job : jobs_) job.HandleNews(now);
  AdmitNewJobs(is_tick);

  now = clock_();
  std::vector<Job*> due;
  for (Job& job : jobs_) {
    if (!job.closed()) job.HandleNews(now);
    if (job.closed()) continue;
    if (const auto request = requests.find(job.sequence()); request != requests.end()) {
      job.Request(now, request->second);
    }
    if (is_tick || job.due_uptime() <= now.uptime) due.push_back(&job);
  }
  Sample(due, is_tick);
  Publish(is_tick);
}

void Sampler::AdmitNewJobs(bool is_tick) {
  const Instant now = clock_();
  for (const std::unique_ptr<JobFinder>& finder : finders_) {
    for (FoundJob& found : finder->FindNewJobs(now.uptime, is_tick)) {
      // Microseconds since boot keep rising when the daemon is restarted.
      last_sequence_ = std::max(last_sequence_ + 1, static_cast<uint64_t>(now.uptime * 1e6));
      jobs_.emplace_back(std::move(found), last_sequence_, now, node_, events_);
    }
  }
}

void Sampler::Sample(const std::vector<Job*>& jobs, bool is_tick) {
  for (Job* job : jobs) job->ReadTotals(clock_());
  for (Job* job : jobs) job->PlanCounters(clock_(), counter_reads_);
  counter_reads_.Run();
  for (Job* job : jobs) job->PlanTexts(is_tick, text_reads_);
  text_reads_.Run();
  for (Job* job : jobs) job->FinishSample(is_tick);
}

void Sampler::Publish(bool is_tick) {
  std::vector<SharedPart> parts;
  for (Job& job : jobs_) {
    parts.push_back(job.Record());
    if (job.closed()) {
      spdlog::debug("job {} ended, after {:.2f} s of CPU time", parts.back()->part.job_id(),
                    parts.back()->part.usage().cpu_seconds());
    }
  }
  ledger_.Publish(std::move(parts), is_tick);
  jobs_.remove_if([](const Job& job) { return job.closed(); });
}

void Sampler::FinishRun(const WaitReport& report) {
  for (Job& job : jobs_) {
    Sample({&job}, /*is_tick=*/false);
    job.CloseWith(report);
  }
  Publish(/*is_tick=*/false);
}

}  // namespace jobtop

#include "accounting/job_numbering.h"

#include <algorithm>
#include <tuple>

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "model/submissions.h"

namespace jobtop {
namespace {

// Slurm resets the time of submission when it requeues a job, which it can do for some minutes
// after the job's end.
constexpr double kLatestRequeueSeconds = 3600;
constexpr size_t kUnknownCluster = 0;
constexpr size_t kMostComparedClusters = 16;

template <typename... Values>
size_t HashOfAll(const Values&... values) {
  return absl::Hash<std::tuple<const Values&...>>()(std::tie(values...));
}

uint32_t FirstKnownTime(std::initializer_list<double> times) {
  const auto* found = std::ranges::find_if(times, [](double time) { return time > 0; });
  return found == times.end() ? 0 : static_cast<uint32_t>(std::min<double>(*found, UINT32_MAX));
}

}  // namespace

bool JobNumbering::Job::Absorb(const Job& run) {
  if (run.first_time == 0) return true;
  const double gap =
      may_wait_long || run.may_wait_long ? kLongestWaitSeconds : kLatestRequeueSeconds;
  if (first_time > 0 && (run.first_time > last_time + gap || first_time > run.last_time + gap))
    return false;
  first_time = first_time > 0 ? std::min(first_time, run.first_time) : run.first_time;
  last_time = std::max(last_time, run.last_time);
  may_wait_long = run.may_wait_long;
  return true;
}

bool JobNumbering::IsNewRun(const JobRecord& record, size_t id_and_user, size_t cluster) {
  const uint32_t time = FirstKnownTime({record.start_time, record.end_time});
  // Without dates, only their figures tell a job's runs apart.
  size_t run = time > 0 ? HashOfAll(id_and_user, time)
                        : HashOfAll(id_and_user, record.state, record.wall_seconds.value_or(0),
                                    record.cpu_seconds.value_or(0));
  // Different jobs can then be alike in everything, so they are matched between files by order.
  if (record.is_id_cut) run = HashOfAll(run, ++alike_in_file_[run]);
  if (clusters_.size() < kMostComparedClusters && std::ranges::count(clusters_, cluster) == 0)
    clusters_.push_back(cluster);
  // Of two files that overlap, only one may name the cluster.
  for (const size_t other : clusters_) {
    if ((other == kUnknownCluster) != (cluster == kUnknownCluster) && runs_.contains(run + other))
      return false;
  }
  return runs_.insert(run + cluster).second;
}

std::optional<uint32_t> JobNumbering::Number(const JobRecord& record) {
  const size_t id_and_user = HashOfAll(
      record.id_without_server.empty() ? record.job_id : record.id_without_server, record.user);
  const size_t cluster = record.cluster.empty() ? kUnknownCluster : HashOfAll(record.cluster);
  jobs_.prefetch(id_and_user + cluster);
  if (!IsNewRun(record, id_and_user, cluster)) return std::nullopt;
  if (record.is_id_cut) return count_++;
  const Job run{.number = count_,
                .first_time = FirstKnownTime(
                    {record.submit_time, record.eligible_time, record.start_time, record.end_time}),
                .last_time = FirstKnownTime(
                    {record.end_time, record.start_time, record.submit_time, record.eligible_time}),
                // An array's task is often requeued long after it has failed.
                .may_wait_long = record.submit_time == 0 ||
                                 record.state == v1::JOB_STATE_REQUEUED ||
                                 absl::StrContains(record.job_id, '_')};
  const auto [entry, is_new] = jobs_.try_emplace(id_and_user + cluster, run);
  if (!is_new && entry->second.Absorb(run)) return entry->second.number;
  entry->second = run;
  return count_++;
}

}  // namespace jobtop

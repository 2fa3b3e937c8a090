#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "common/current.h"
#include "common/token_bucket.h"
#include "common/worker_pool.h"
#include "daemon/records/history.h"
#include "gather/cluster.h"

namespace jobtop {

// Asks the scheduler about the jobs whose first node this is, and stores its final answer in the
// node's History. Thread-safe.
//
// Each query is about one job. A job that has lasted half of scheduler.query_interval has a few
// queries of its own, so their cost grows only with the number of jobs that the controller runs.
// Briefer jobs can come in floods, so they share the node's budget: one query in each interval on
// average, and kBurstOfQueries at once.
class FactsKeeper {
 public:
  static constexpr double kBurstOfQueries = 4;

  // What the scheduler says of one run.
  struct Answer {
    // The status is Unimplemented if the node has no scheduler to ask. After any other error,
    // `facts` are those of an earlier answer, if there was one.
    absl::Status status;
    std::optional<v1::Facts> facts;  // Empty if the scheduler does not know the run.
    absl::Status details;            // The outcome of looking up the limits of the job's queue.
  };

  // Whether a caller's question is worth a new query.
  enum class Priority {
    kCached,        // Whatever is known already will do.
    kIfAffordable,  // A query is made if the node's budget allows.
    kGrading,       // The job is ending and is long enough to grade, so it has queries of its own.
  };

  // `cluster`, `history` and `clock` must outlive the keeper.
  FactsKeeper(const Current<const Cluster>& cluster, History& history, std::string node_name,
              Clock& clock);

  // Stores what is known of the runs that have ended.
  ~FactsKeeper();
  FactsKeeper(const FactsKeeper&) = delete;
  FactsKeeper& operator=(const FactsKeeper&) = delete;

  // Plans the queries about a part's job. Call it with each sample. Never waits for the scheduler.
  void Observe(const v1::Part& part) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns the facts of the part's run. Waits for the scheduler for at most 1.3 s.
  Answer FactsOf(const v1::Part& part, Priority priority) ABSL_LOCKS_EXCLUDED(mutex_);

  // Takes back facts from FactsOf to which the caller has added shared hosts or Lustre use, so that
  // those are stored too.
  void Remember(const v1::Facts& facts) ABSL_LOCKS_EXCLUDED(mutex_);

  // When the part's run reaches its time limit, if an earlier answer of the scheduler says so.
  std::optional<double> KnownLimitTime(const v1::Part& part) const ABSL_LOCKS_EXCLUDED(mutex_);

  // Whether an earlier answer says that the job has GPUs, or the job is one that this node never
  // asks about.
  bool MayHaveGpus(const std::string& job_id) const ABSL_LOCKS_EXCLUDED(mutex_);

  // Whether this is the first node of the part's job, as far as the part shows.
  bool ShowsFirstNode(const v1::Part& part) const;

  // Spends one query of the node's budget, for a question that is not about facts. Returns false if
  // none is left.
  bool TrySpendQuery() ABSL_LOCKS_EXCLUDED(mutex_);

  // The outcome of the last query, if there has been one in the last ten minutes. Otherwise OK.
  absl::Status RecentFailure() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // What is known and planned for one job.
  struct Entry {
    v1::Part part;  // The job's latest part, without figures.
    std::optional<v1::Facts> facts;
    absl::Status details;
    // The job's queue and its limits, once they are known, so that an epilogue needs only one
    // query.
    v1::Facts queue;
    double answer_uptime = 0;
    double due_uptime = INFINITY;   // When the keeper's thread is next to ask about the job.
    double own_queries_uptime = 0;  // When the job is old enough to have queries of its own.
    double expiry_uptime = INFINITY;
    int own_queries = 0;
    int grading_queries = 0;
    int queries_since_end = 0;
    // Until the job ends, its environment tells everything but the limits of its queue.
    bool lacks_only_queue = false;
    bool should_store = false;          // The job's facts are to be stored on this node.
    bool has_other_first_node = false;  // The scheduler has said that another node is the first.
  };
  using Entries = std::map<std::string, Entry>;

  double IntervalSeconds() const {
    return cluster_.get()->config().scheduler.query_interval_seconds;
  }

  // A caller can name any job that the node has kept, but only a recent job has its own queries.
  bool IsRecent(const v1::Part& part) const;

  // Creates or updates the entry of the part's job. Returns null if the job is not to be tracked.
  Entry* UpdateEntry(const v1::Part& part) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // The node's budget, at the rate that is configured at present.
  TokenBucket& Budget() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool TryPayForCaller(Priority priority, Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // When the entry's next query is both due and affordable.
  static double AllowedUptime(const Entry& entry, const TokenBucket& budget);
  void RecordAnswer(const Answer& answer, Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void PlanAfterAnswer(const Answer& answer, Entries::iterator entry)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Store(const Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Answer AskInTime(const v1::Part& part, const v1::Facts& queue) ABSL_LOCKS_EXCLUDED(mutex_);

  // Releases the mutex while the scheduler answers, so `next` may not survive the call.
  void AskNext(const Entry& next) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void KeepAsking() ABSL_LOCKS_EXCLUDED(mutex_);

  const Current<const Cluster>& cluster_;
  History& history_;
  const std::string node_name_;
  Clock& clock_;
  WorkerPool callers_queries_{16};

  mutable absl::Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
  TokenBucket budget_ ABSL_GUARDED_BY(mutex_){kBurstOfQueries, 1};  // Use it through Budget().
  absl::Status last_status_ ABSL_GUARDED_BY(mutex_);
  double last_query_uptime_ ABSL_GUARDED_BY(mutex_) = 0;
  bool should_wake_ ABSL_GUARDED_BY(mutex_) =
      false;  // A query has become due sooner, or the keeper is stopping.
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace jobtop

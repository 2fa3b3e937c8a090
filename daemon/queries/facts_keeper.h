#pragma once

#include <cmath>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "common/current.h"
#include "common/worker_pool.h"
#include "daemon/queries/query_budget.h"
#include "daemon/records/history.h"
#include "gather/cluster.h"

namespace jobtop {

// Asks the scheduler about the jobs whose first node this is, and stores the final answer. Each
// query is about one job. A job that has lasted half of scheduler.query_interval has a few queries
// of its own, so their cost grows only with the number of jobs that the controller runs. Briefer
// jobs, which can come in floods, share the node's QueryBudget. Thread-safe.
class FactsKeeper {
 public:
  // What the scheduler says of one attempt.
  struct Answer {
    // Unimplemented if the node has no scheduler to ask. After any other error, `facts` are those
    // of an earlier answer, if there was one.
    absl::Status status;
    std::optional<v1::Facts> facts;  // Empty if the scheduler does not know the attempt.
    absl::Status details;            // Whether the limits of the job's queue could be found out.
  };

  // How much a caller needs an answer that is new.
  enum class Need {
    kNone,          // Whatever is known will do.
    kIfAffordable,  // It asks if the budget allows.
    kGrading,       // The job is ending, and is long enough to grade.
  };

  // `cluster` and `history` must outlive it.
  FactsKeeper(const Current<const Cluster>& cluster, History& history, std::string node_name);
  ~FactsKeeper();
  FactsKeeper(const FactsKeeper&) = delete;
  FactsKeeper& operator=(const FactsKeeper&) = delete;

  // Takes note of a part. It never waits for the scheduler.
  void Observe(const v1::Part& part);

  // The facts of the part's attempt. It waits for the scheduler for little more than a second.
  Answer FactsOf(const v1::Part& part, Need need);

  // Keeps the shared hosts and Lustre use of these facts, which it gave, for when they are stored.
  void Remember(const v1::Facts& facts);

  // Whether this is the first node of the part's job, as far as the part shows.
  bool LooksFirst(const v1::Part& part) const;

  // Takes a query from the budget, for a question that is not about facts. False if it is empty.
  bool TrySpendQuery();

  // The outcome of the last query, if there has been one in the last ten minutes. Otherwise OK.
  absl::Status RecentFailure() const;

 private:
  struct Entry {
    v1::Part part;  // The latest, without figures.
    std::optional<v1::Facts> facts;
    absl::Status details;
    // The job's queue and its limits, once they are known, so that an epilogue needs only one
    // query.
    v1::Facts queue;
    double answer_uptime = 0;
    double due_uptime = INFINITY;   // Of the next query that the keeper makes of its own accord.
    double own_queries_uptime = 0;  // When the job is old enough to have queries of its own.
    double expiry_uptime = INFINITY;
    int own_queries = 0;
    int grading_queries = 0;
    int queries_since_end = 0;
    bool wants_only_queue = false;  // Until its end, its environment tells all but that.
    bool is_wanted = false;         // Its facts are to be stored here.
    bool is_others = false;         // Another node is the first.
  };
  using Entries = std::map<std::string, Entry>;

  double IntervalSeconds() const {
    return cluster_.get()->config().scheduler.query_interval_seconds;
  }

  // These need the mutex.
  Entry* Note(const v1::Part& part);
  bool TryPayForCaller(Need need, Entry& entry);
  double AllowedUptime(const Entry& entry, double interval_seconds) const;
  void TakeAnswer(const Answer& answer, Entry& entry);
  void PlanAfterAnswer(const Answer& answer, Entries::iterator entry);
  void Store(const Entry& entry);

  Answer AskInTime(const v1::Part& part, const v1::Facts& queue);
  void AskNext(std::unique_lock<std::mutex>& lock, const Entry& next);
  void KeepAsking();

  const Current<const Cluster>& cluster_;
  History& history_;
  const std::string node_name_;
  WorkerPool callers_queries_{16};

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Entries entries_;
  QueryBudget budget_;
  absl::Status last_status_;
  double last_query_uptime_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace jobtop

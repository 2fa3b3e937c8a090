#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "common/current.h"
#include "daemon/store/history.h"
#include "gather/cluster.h"

namespace jobtop {

// Asks the scheduler about the jobs whose first node this is, while they run and once they have
// ended, and stores the final answer. One query covers all of them. It makes at most one query in
// each interval of its own accord, and on average one more for callers. Thread-safe.
class FactsKeeper {
 public:
  // `cluster` and `history` must outlive it. The cluster must keep its kind of scheduler.
  FactsKeeper(const Current<const Cluster>& cluster, History& history, std::string node_name);
  ~FactsKeeper();
  FactsKeeper(const FactsKeeper&) = delete;
  FactsKeeper& operator=(const FactsKeeper&) = delete;

  // It never waits for the scheduler.
  void Observe(const v1::Part& part);

  // The facts of the part's attempt. With `refresh` it first waits briefly for a new answer, if it
  // may ask for one.
  std::optional<v1::Facts> FactsOf(const v1::Part& part, bool refresh);

  // Keeps the shared hosts and Lustre use of these facts, which it gave, for when they are stored.
  void Remember(const v1::Facts& facts);

  // Whether this is the first node of the part's job, as far as the part shows.
  bool LooksFirst(const v1::Part& part) const;

 private:
  struct Entry {
    v1::Part part;  // The latest, without figures.
    std::optional<v1::Facts> facts;
    double answer_uptime = 0;
    double due_uptime = 0;
    bool is_wanted = false;  // It joins the next query.
    bool is_others = false;  // Another node is the first.
    bool was_asked = false;
    int asks_since_end = 0;
  };

  Entry* Note(const v1::Part& part);
  void KeepAsking();
  double NextQueryUptime() const;
  double IntervalSeconds() const {
    return cluster_.get()->config().scheduler.query_interval_seconds;
  }
  std::optional<std::vector<v1::Facts>> Ask(const std::vector<std::string>& job_ids) const;

  // False once the entry is finished with.
  bool TakeAnswer(const v1::Facts* answer, Entry& entry);
  void Store(Entry& entry);

  const Current<const Cluster>& cluster_;
  History& history_;
  const std::string node_name_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Entry> entries_;
  std::optional<double> query_uptime_;
  double credit_;
  double credit_uptime_;
  bool is_urgent_ = false;
  uint64_t queries_begun_ = 0;
  uint64_t queries_ended_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace jobtop

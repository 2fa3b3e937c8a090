#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gather/spool.h"
#include "model/node_answers.h"

namespace jobtop {

// What the sources have said about the jobs under one id. An array can have so many tasks that
// their records do not fit in memory, so they are kept in a Spool, and read a few jobs at a time.
class JobRecords {
 public:
  enum Source : uint8_t { kController, kAccounting, kNodes, kArchive };

  // All that is known of some jobs, in the order in which it was added.
  struct Batch {
    std::vector<v1::Facts> current;
    std::vector<v1::Facts> accounted;
    // These have an entry for every node that the source has answered for, about any job.
    std::vector<NodeAnswer> live;
    std::vector<NodeAnswer> archived;
  };

  explicit JobRecords(size_t memory_bytes) : spool_(memory_bytes) {}

  // Adds facts from the controller or from accounting.
  void AddFacts(Source source, const v1::Facts& facts);
  // Adds answers from the nodes or from the archive.
  void AddAnswers(Source source, std::vector<NodeAnswer> answers);
  void ForgetAccounting();

  // Passes on the records of every job, some megabytes at a time. A job is never split between two
  // batches, and there is always at least one batch. The batches stay the same until more is added.
  void ForEachBatch(bool with_parts, const std::function<void(Batch)>& visit) const;

  // The nodes' or the archive's answers, without their parts and facts.
  const std::vector<NodeAnswer>& answers(Source source) const {
    return source == kNodes ? live_ : archived_;
  }

  size_t job_count() const { return jobs_.size(); }
  bool HasParts(Source source, const std::string& job_id) const;
  bool has_live_parts() const { return has_live_parts_; }
  // How many tasks the job's array has, according to the job's environment, or 0.
  uint32_t ArraySizeOf(const std::string& job_id) const;

  const absl::Status& status() const { return spool_.status(); }

 private:
  struct Record {
    Spool::Place place;
    uint32_t node = 0;  // An index into the source's answers.
    Source source = kController;
    bool is_part = false;
  };

  struct JobEntry {
    std::vector<Record> records;
    uint32_t array_size = 0;
  };

  Batch Load(std::vector<Record> records) const;

  Spool spool_;
  std::map<std::string, JobEntry> jobs_;
  std::vector<NodeAnswer> live_;
  std::vector<NodeAnswer> archived_;
  std::map<std::pair<Source, std::string>, uint32_t> index_of_node_;
  bool has_live_parts_ = false;
};

}  // namespace jobtop

#include "gather/job_records.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/units.h"

namespace jobtop {
namespace {

// A node can lose records between two pages, or be unable to read them. Its later word then holds.
void VouchForLess(const v1::NodeInfo& later, NodeAnswer& earlier) {
  if (earlier.report.ok() &&
      later.complete_since_time() > earlier.report->node().complete_since_time())
    *earlier.report->mutable_node() = later;
}

}  // namespace

void JobRecords::AddFacts(Source source, const v1::Facts& facts) {
  jobs_[facts.job_id()].records.push_back({.place = spool_.Add(facts), .source = source});
}

void JobRecords::AddAnswers(Source source, std::vector<NodeAnswer> answers) {
  std::vector<NodeAnswer>& known = source == kNodes ? live_ : archived_;
  // The nodes' indices follow the order in which jobtop::AddAnswers appends new nodes.
  auto next_node = static_cast<uint32_t>(known.size());
  for (NodeAnswer& answer : answers) {
    const auto [entry, is_new] = index_of_node_.emplace(std::pair(source, answer.name), next_node);
    if (is_new) ++next_node;
    if (!answer.report.ok()) continue;
    if (source == kNodes && entry->second < known.size())
      VouchForLess(answer.report->node(), known[entry->second]);
    // Moving the lists out frees their elements, which clearing them would keep.
    for (const v1::PartView& view : std::exchange(*answer.report->mutable_parts(), {})) {
      JobEntry& job = jobs_[view.part().job_id()];
      job.records.push_back({spool_.Add(view), entry->second, source, /*is_part=*/true});
      job.array_size = std::max(job.array_size, view.part().claims().array_size());
      has_live_parts_ = has_live_parts_ || source == kNodes;
    }
    for (const v1::Facts& facts : std::exchange(*answer.report->mutable_facts(), {}))
      jobs_[facts.job_id()].records.push_back({spool_.Add(facts), entry->second, source});
  }
  jobtop::AddAnswers(std::move(answers), known);
  // A node that has failed to answer in full must not vouch that a job ran nothing there.
  for (NodeAnswer& answer : known) {
    if (answer.failure.ok() || !answer.report.ok()) continue;
    answer.report->mutable_node()->set_complete_since_time(INFINITY);
    answer.report->mutable_node()->clear_complete_periods();
  }
}

void JobRecords::ForgetAccounting() {
  for (auto& [id, job] : jobs_)
    std::erase_if(job.records, [](const Record& each) { return each.source == kAccounting; });
}

JobRecords::Batch JobRecords::Load(std::vector<Record> records) const {
  std::ranges::sort(records, {}, [](const Record& each) { return each.place.offset; });
  Batch batch{.live = live_, .archived = archived_};
  for (const Record& record : records) {
    if (record.source == kController || record.source == kAccounting) {
      spool_.Read(record.place,
                  (record.source == kController ? batch.current : batch.accounted).emplace_back());
      continue;
    }
    v1::NodeReport& report =
        *(record.source == kNodes ? batch.live : batch.archived)[record.node].report;
    if (record.is_part) {
      spool_.Read(record.place, *report.add_parts());
    } else {
      spool_.Read(record.place, *report.add_facts());
    }
  }
  return batch;
}

void JobRecords::ForEachBatch(bool with_parts, const std::function<void(Batch)>& visit) const {
  constexpr size_t kBytesOfBatch = 2 * kMiB;
  constexpr size_t kJobsOfBatch = 1000;
  std::vector<Record> records;
  size_t bytes = 0;
  size_t jobs = 0;
  for (const auto& [id, job] : jobs_) {
    if (bytes >= kBytesOfBatch || jobs == kJobsOfBatch) {
      visit(Load(std::exchange(records, {})));
      bytes = jobs = 0;
    }
    ++jobs;
    for (const Record& record : job.records) {
      if (record.is_part && !with_parts) continue;
      records.push_back(record);
      bytes += record.place.size;
    }
  }
  visit(Load(std::move(records)));
}

bool JobRecords::HasParts(Source source, const std::string& job_id) const {
  const auto job = jobs_.find(job_id);
  return job != jobs_.end() &&
         std::ranges::any_of(job->second.records, [source](const Record& each) {
           return each.source == source && each.is_part;
         });
}

uint32_t JobRecords::ArraySizeOf(const std::string& job_id) const {
  const auto job = jobs_.find(job_id);
  return job == jobs_.end() ? 0 : job->second.array_size;
}

}  // namespace jobtop

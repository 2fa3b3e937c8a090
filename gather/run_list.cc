#include "gather/run_list.h"

#include <algorithm>
#include <memory>

#include "model/job_ids.h"

namespace jobtop {

void RunList::Add(AssessedRun shown) {
  v1::Run& run = shown.run;
  Entry& entry = entries_.emplace_back(Entry{.display_id = run.facts().display_id()});
  entry.shares_timeline =
      run.nodes_size() == 1 && run.nodes(0).has_timeline() &&
      run.nodes(0).timeline().SerializeAsString() == run.timeline().SerializeAsString();
  if (entry.shares_timeline) run.mutable_nodes(0)->clear_timeline();
  entry.run = spool_.Add(run);
  entry.assessment = spool_.Add(shown.assessment);
  for (const v1::Run& earlier : shown.earlier_attempts)
    entry.earlier_attempts.push_back(spool_.Add(earlier));
}

void RunList::SortByDisplayId() {
  std::ranges::stable_sort(entries_, IsEarlierId, &Entry::display_id);
}

AssessedRun RunList::Load(size_t index) const {
  const Entry& entry = entries_[index];
  AssessedRun shown;
  spool_.Read(entry.run, shown.run);
  if (entry.shares_timeline && !shown.run.nodes().empty())
    *shown.run.mutable_nodes(0)->mutable_timeline() = shown.run.timeline();
  spool_.Read(entry.assessment, shown.assessment);
  for (const Spool::Place place : entry.earlier_attempts)
    spool_.Read(place, shown.earlier_attempts.emplace_back());
  return shown;
}

AssessedRunReader RunList::Reader() const {
  return {size(),
          [this](size_t index) { return std::make_shared<const AssessedRun>(Load(index)); }};
}

}  // namespace jobtop

#include "client/shared/file_neighbours.h"

#include <algorithm>
#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

bool CanBeReadAgain(const std::string& path) {
  std::error_code unknown;
  return path != "-" && (std::filesystem::is_regular_file(path, unknown) ||
                         std::filesystem::is_directory(path, unknown));
}

// Adds up what other jobs used on one run's nodes, taking their use to be even in time and space.
class NeighbourSum {
 public:
  explicit NeighbourSum(const v1::Facts& own)
      : own_(own), hosts_(own.hosts().begin(), own.hosts().end()) {}

  void Add(const JobRecord& record, const std::function<v1::Facts()>& describe) {
    has_other_users_ = has_other_users_ || record.user != own_.user();
    const double overlap =
        std::min(record.end_time, own_.end_time()) - std::max(record.start_time, own_.start_time());
    if (record.start_time <= 0 || overlap <= 0 || record.job_id == own_.display_id() ||
        record.cluster != own_.cluster())
      return;
    const v1::Facts other = describe();
    const auto shared = std::ranges::count_if(
        other.hosts(), [this](const std::string& host) { return hosts_.contains(host); });
    if (shared == 0) return;
    // A job whose CPU time is unknown is taken to have kept its CPUs busy.
    const double seconds = record.end_time - record.start_time;
    const double busy_cpus = record.cpu_seconds ? *record.cpu_seconds / seconds : record.cpus;
    cpu_seconds_ += busy_cpus * overlap * static_cast<double>(shared) / other.hosts_size();
  }

  bool is_known() const {
    return has_other_users_ && !hosts_.empty() && own_.has_start_time() && own_.has_end_time();
  }
  double cpu_seconds() const { return cpu_seconds_; }

 private:
  const v1::Facts& own_;
  absl::flat_hash_set<std::string> hosts_;
  bool has_other_users_ = false;
  double cpu_seconds_ = 0;
};

}  // namespace

void AddNeighboursInFiles(const AccountingFiles& files, const std::vector<v1::Run*>& runs) {
  if (!std::ranges::all_of(files.paths, CanBeReadAgain)) return;
  std::vector<NeighbourSum> sums;
  sums.reserve(runs.size());
  for (const v1::Run* run : runs) sums.emplace_back(run->facts());
  const RecordSink add = [&sums](const JobRecord& record,
                                 const std::function<v1::Facts()>& describe) {
    for (NeighbourSum& sum : sums) sum.Add(record, describe);
  };
  if (!ReadAccounting(files, AllAccountingFormats(), add, [](double, uint64_t) {}).ok()) return;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (sums[i].is_known())
      runs[i]->mutable_usage()->set_neighbour_cpu_seconds(sums[i].cpu_seconds());
  }
}

}  // namespace jobtop

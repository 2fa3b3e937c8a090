#include "daemon/queries/lustre_server.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "collectors/paths.h"
#include "common/clock.h"
#include "common/instruments.h"
#include "model/lustre.h"

namespace jobtop {
namespace {

// The poll must come before Lustre drops an idle entry, by default after ten minutes.
constexpr double kLustrePollSeconds = 30;
constexpr double kLustreKeptSeconds = 7 * 86400;
constexpr size_t kMostLustreTotals = 500'000;
constexpr double kLustreWaitSeconds = 0.5;

// What one target has counted for one job.
struct TargetTotals {
  struct Live {
    LustreCounters counters;
    std::string start_time;
    uint64_t pass = 0;
  };

  void Note(const JobStatsEntry& entry, uint64_t pass) {
    Live& was = live[entry.id];
    if (entry.start_time != was.start_time || entry.counters.FellFrom(was.counters))
      retired.Add(was.counters);
    was = {entry.counters, entry.start_time, pass};
  }

  void RetireOlderThan(uint64_t pass) {
    std::erase_if(live, [&](const auto& each) {
      if (each.second.pass < pass) retired.Add(each.second.counters);
      return each.second.pass < pass;
    });
  }

  // The sum of the entries that Lustre has since reset or dropped.
  LustreCounters retired;
  std::map<std::string, Live> live;
  double seen_uptime = 0;
};

}  // namespace

// The reading thread shares ownership of this, because a sick server can keep it in a read for
// ever.
class LustreServer::Reader {
 public:
  explicit Reader(std::string folder) : folder_(std::move(folder)) {}

  void KeepReading() {
    const absl::MutexLock lock(&mutex_);
    const auto should_wake = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return stopping_ || is_wanted_;
    };
    while (!stopping_) {
      is_wanted_ = false;
      const uint64_t pass = ++passes_begun_;
      const double start = Uptime();
      mutex_.Unlock();
      ReadAll(pass);
      mutex_.Lock();
      passes_ended_ = pass;
      // The pause keeps callers from making this thread busy for more than a tenth of the time.
      const double pause = std::min(9 * (Uptime() - start), kLustrePollSeconds);
      pause_end_uptime_ = Uptime() + pause;
      // The pause is waited out last, so that a node without callers wakes once for each pass.
      Clock::Real().Await(mutex_, absl::Condition(&should_wake), Uptime() + kLustrePollSeconds);
      Clock::Real().Await(mutex_, absl::Condition(&stopping_), pause_end_uptime_);
    }
  }

  void Stop() {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
  }

  absl::StatusOr<v1::GetLustreResponse> Get(const v1::GetLustreRequest& request) {
    const absl::MutexLock lock(&mutex_);
    is_wanted_ = true;
    const auto is_fresh = [this, begun = passes_begun_]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return passes_ended_ > begun;
    };
    if (pause_end_uptime_ - Uptime() < 0.4)
      Clock::Real().Await(mutex_, absl::Condition(&is_fresh), Uptime() + kLustreWaitSeconds);
    if (!has_targets_ && totals_.empty())
      return absl::FailedPreconditionError("it has no Lustre targets");
    v1::GetLustreResponse response;
    for (const std::string& id : request.job_ids()) {
      const std::string job(JobNumberIn(id));
      LustreTally tally;
      for (auto each = totals_.lower_bound({job, ""});
           each != totals_.end() && each->first.first == job; ++each) {
        tally.Add(each->first.second, each->second.retired);
        for (const auto& [name, live] : each->second.live)
          tally.Add(each->first.second, live.counters);
      }
      *response.add_uses() = tally.Describe(storage_targets_);
    }
    return response;
  }

 private:
  void ReadAll(uint64_t pass) ABSL_LOCKS_EXCLUDED(mutex_) {
    const Timed timed({"collect_lustre_server", "ReadJobStats"});
    std::set<std::string> fully_read;
    size_t storage_targets = 0;
    for (const std::string kind : {"mdt", "obdfilter"}) {
      for (const std::string& path : PathsIn(folder_ + kind)) {
        const std::string target = path.substr(path.rfind('/') + 1);
        if (!ReadTarget(path + "/job_stats", target, pass)) continue;
        fully_read.insert(target);
        storage_targets += kind == "mdt" ? 0 : 1;
      }
    }
    const absl::MutexLock lock(&mutex_);
    has_targets_ = !fully_read.empty();
    storage_targets_ = storage_targets;
    for (auto& [key, totals] : totals_) {
      if (fully_read.contains(key.second)) totals.RetireOlderThan(pass);
    }
    // Expired totals are dropped. While there are too many, the age limit is halved.
    for (int halvings = 0;
         halvings == 0 || (halvings < 14 && totals_.size() > kMostLustreTotals * 9 / 10);
         ++halvings) {
      const double oldest = Uptime() - kLustreKeptSeconds / (1 << halvings);
      std::erase_if(totals_,
                    [oldest](const auto& each) { return each.second.seen_uptime < oldest; });
    }
  }

  // Returns whether the file was read to its end.
  bool ReadTarget(const std::string& path, const std::string& target, uint64_t pass) {
    const auto note = [&](const JobStatsEntry& entry, bool is_sound) {
      const std::pair key(std::string(JobNumberIn(entry.id)), target);
      if (key.first.empty()) return;
      const absl::MutexLock lock(&mutex_);
      if (totals_.size() >= kMostLustreTotals && !totals_.contains(key)) return;
      TargetTotals& totals = totals_[key];
      totals.seen_uptime = Uptime();
      if (is_sound) totals.Note(entry, pass);
      totals.live[entry.id].pass = pass;
    };
    JobStatsParser parser(target,
                          {.entry = [&](const JobStatsEntry& entry) { note(entry, true); },
                           .damage = [&](const JobStatsEntry& entry) { note(entry, false); },
                           .storage_target = [](const std::string&) {}});
    std::ifstream file(path);
    // From Lustre 2.16.51, a target without jobs does not even print its heading.
    const bool is_empty = file.peek() == std::ifstream::traits_type::eof();
    for (std::string line; std::getline(file, line);) parser.Add(line);
    parser.Finish();
    return file.eof() && !file.bad() && (is_empty || parser.saw_job_stats());
  }

  const std::string folder_;
  absl::Mutex mutex_;
  // The key is the job's number and the target.
  std::map<std::pair<std::string, std::string>, TargetTotals> totals_ ABSL_GUARDED_BY(mutex_);
  size_t storage_targets_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t passes_begun_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t passes_ended_ ABSL_GUARDED_BY(mutex_) = 0;
  double pause_end_uptime_ ABSL_GUARDED_BY(mutex_) = 0;
  bool has_targets_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_wanted_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
};

LustreServer::LustreServer(const std::string& proc_root)
    : reader_(std::make_shared<Reader>(proc_root + "/fs/lustre/")) {
  std::thread(&Reader::KeepReading, reader_).detach();
}

LustreServer::~LustreServer() { reader_->Stop(); }

absl::StatusOr<v1::GetLustreResponse> LustreServer::Get(const v1::GetLustreRequest& request) {
  return reader_->Get(request);
}

}  // namespace jobtop

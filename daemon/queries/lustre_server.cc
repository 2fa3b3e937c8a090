#include "daemon/queries/lustre_server.h"

#include <algorithm>
#include <fstream>
#include <set>
#include <thread>

#include "collectors/node/counters.h"
#include "common/clock.h"
#include "common/instruments.h"
#include "model/lustre.h"

namespace jobtop {
namespace {

// Lustre drops an entry after ten idle minutes by default.
constexpr double kLustrePollSeconds = 30;
constexpr double kLustreKeptSeconds = 7 * 86400;
constexpr size_t kMostLustreAccounts = 500'000;
constexpr std::chrono::milliseconds kPatienceForLustre(500);

// What one target has counted for one job.
struct TargetAccount {
  struct Live {
    LustreCounters counters;
    std::string start_time;
    uint64_t pass = 0;
  };

  void Note(const JobStatsEntry& entry, uint64_t pass) {
    Live& was = live[entry.id];
    if (entry.start_time != was.start_time || entry.counters.FellFrom(was.counters))
      banked.Add(was.counters);
    was = {entry.counters, entry.start_time, pass};
  }

  void BankOlderThan(uint64_t pass) {
    std::erase_if(live, [&](const auto& each) {
      if (each.second.pass < pass) banked.Add(each.second.counters);
      return each.second.pass < pass;
    });
  }

  LustreCounters banked;
  std::map<std::string, Live> live;
  double seen_uptime = 0;
};

}  // namespace

// The thread shares these, since a sick server can keep it in a read for ever.
class LustreServer::Books {
 public:
  explicit Books(std::string folder) : folder_(std::move(folder)) {}

  void KeepReading() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      is_wanted_ = false;
      const uint64_t pass = ++begun_;
      const double start = Uptime();
      lock.unlock();
      ReadAll(pass);
      lock.lock();
      ended_ = pass;
      changed_.notify_all();
      // Callers can keep it busy for a tenth of the time at most.
      const double pause = std::min(9 * (Uptime() - start), kLustrePollSeconds);
      rested_uptime_ = Uptime() + pause;
      changed_.wait_for(lock, std::chrono::duration<double>(pause), [this] { return stopping_; });
      changed_.wait_for(lock, std::chrono::duration<double>(kLustrePollSeconds - pause),
                        [this] { return stopping_ || is_wanted_; });
    }
  }

  void Stop() {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }

  absl::StatusOr<v1::GetLustreResponse> Get(const v1::GetLustreRequest& request) {
    std::unique_lock lock(mutex_);
    is_wanted_ = true;
    changed_.notify_all();
    if (rested_uptime_ - Uptime() < 0.4)
      changed_.wait_for(lock, kPatienceForLustre,
                        [this, begun = begun_] { return ended_ > begun; });
    if (!has_targets_ && accounts_.empty())
      return absl::FailedPreconditionError("it has no Lustre targets");
    v1::GetLustreResponse response;
    for (const std::string& id : request.job_ids()) {
      const std::string job(JobNumberIn(id));
      LustreTally tally;
      for (auto each = accounts_.lower_bound({job, ""});
           each != accounts_.end() && each->first.first == job; ++each) {
        tally.Add(each->first.second, each->second.banked);
        for (const auto& [name, live] : each->second.live)
          tally.Add(each->first.second, live.counters);
      }
      *response.add_uses() = tally.Describe(storage_targets_);
    }
    return response;
  }

 private:
  void ReadAll(uint64_t pass) {
    const Timed timed({"collect_lustre_server", "ReadJobStats"});
    std::set<std::string> whole;
    size_t storage_targets = 0;
    for (const std::string kind : {"mdt", "obdfilter"}) {
      for (const std::string& path : PathsIn(folder_ + kind)) {
        const std::string target = path.substr(path.rfind('/') + 1);
        if (!ReadTarget(path + "/job_stats", target, pass)) continue;
        whole.insert(target);
        storage_targets += kind == "mdt" ? 0 : 1;
      }
    }
    const std::lock_guard lock(mutex_);
    has_targets_ = !whole.empty();
    storage_targets_ = storage_targets;
    for (auto& [key, account] : accounts_) {
      if (whole.contains(key.second)) account.BankOlderThan(pass);
    }
    // The oldest go first when there are too many.
    for (int halvings = 0;
         halvings == 0 || (halvings < 14 && accounts_.size() > kMostLustreAccounts * 9 / 10);
         ++halvings) {
      const double oldest = Uptime() - kLustreKeptSeconds / (1 << halvings);
      std::erase_if(accounts_,
                    [oldest](const auto& each) { return each.second.seen_uptime < oldest; });
    }
  }

  // False unless it was read to its end.
  bool ReadTarget(const std::string& path, const std::string& target, uint64_t pass) {
    const auto note = [&](const JobStatsEntry& entry, bool is_sound) {
      const std::pair key(std::string(JobNumberIn(entry.id)), target);
      if (key.first.empty()) return;
      const std::lock_guard lock(mutex_);
      if (accounts_.size() >= kMostLustreAccounts && !accounts_.contains(key)) return;
      TargetAccount& account = accounts_[key];
      account.seen_uptime = Uptime();
      if (is_sound) account.Note(entry, pass);
      account.live[entry.id].pass = pass;
    };
    JobStatsParser parser(target,
                          {.entry = [&](const JobStatsEntry& entry) { note(entry, true); },
                           .damage = [&](const JobStatsEntry& entry) { note(entry, false); },
                           .storage_target = [](const std::string&) {}});
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) parser.Add(line);
    parser.Finish();
    return file.eof() && parser.saw_job_stats();
  }

  const std::string folder_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::pair<std::string, std::string>, TargetAccount> accounts_;  // By job and target.
  size_t storage_targets_ = 0;
  uint64_t begun_ = 0;
  uint64_t ended_ = 0;
  double rested_uptime_ = 0;
  bool has_targets_ = false;
  bool is_wanted_ = false;
  bool stopping_ = false;
};

LustreServer::LustreServer(const std::string& proc_root)
    : books_(std::make_shared<Books>(proc_root + "/fs/lustre/")) {
  std::thread(&Books::KeepReading, books_).detach();
}

LustreServer::~LustreServer() { books_->Stop(); }

absl::StatusOr<v1::GetLustreResponse> LustreServer::Get(const v1::GetLustreRequest& request) {
  return books_->Get(request);
}

}  // namespace jobtop

// Plays a cluster's nodes, which push made-up runs to an archive. Each run is a real job of
// lab_records.binpb, stretched in time and scaled in its use. One in twenty is on 2 to 64 nodes. A
// push is repeated, at each archive in turn, until one confirms it. At the end this prints what it
// has pushed, as JSON.
#include <grpcpp/grpcpp.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <fstream>
#include <iostream>
#include <mutex>
#include <optional>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "jobtop/v1/archive_service.grpc.pb.h"

namespace jobtop {
namespace {

struct Load {
  std::string records;
  std::vector<std::string> sockets;
  std::string cluster;
  int64_t first_job = 1;
  int64_t runs = 1000;
  double days = 1;
  double end_time = Instant::Now().wall;
  int nodes = 128;
  size_t parts_of_push = 16;
  int threads = 8;
};

struct RealJob {
  v1::Facts facts;
  std::vector<v1::Part> parts;  // The first ran the script.
};

// What is drawn for a run. Its parts follow from this alone, so that any thread can make them.
struct Draw {
  int64_t job = 0;
  const RealJob* real = nullptr;
  int first_node = 0;
  int nodes = 1;
  uint32_t user = 0;
  double end_time = 0;
  double stretch = 1;  // A power of two, as a timeline's buckets need.
  double cpu_factor = 1;
  double memory_factor = 1;
};

struct Share {
  Draw draw;
  int rank = 0;
};

std::vector<RealJob> ReadRealJobs(const std::string& path) {
  v1::PushRequest records;
  std::ifstream file(path, std::ios::binary);
  records.ParseFromIstream(&file);
  std::vector<RealJob> jobs;
  for (const v1::Facts& facts : records.facts()) {
    RealJob& job = jobs.emplace_back(RealJob{.facts = facts});
    for (const v1::Part& part : records.parts()) {
      if (part.job_id() != facts.job_id()) continue;
      job.parts.insert(part.role() == v1::ROLE_LEADER ? job.parts.begin() : job.parts.end(), part);
    }
  }
  return jobs;
}

class Cluster {
 public:
  explicit Cluster(const Load& load)
      : load_(load), real_jobs_(ReadRealJobs(load.records)), waiting_(load.nodes) {
    for (const RealJob& job : real_jobs_) (job.parts.size() > 1 ? wide_ : narrow_).push_back(&job);
  }

  bool has_real_jobs() const { return !wide_.empty() && !narrow_.empty(); }

  // The next push of some node, or nothing once all runs have been handed out. Thread-safe.
  std::optional<v1::PushRequest> NextPush() {
    const auto [node, shares] = NextShares();
    if (shares.empty()) return std::nullopt;
    v1::PushRequest push;
    push.set_cluster(load_.cluster);
    push.mutable_node()->set_name(NameOf(node));
    v1::Period& period = *push.mutable_node()->add_complete_periods();
    period.set_start_time(load_.end_time - (load_.days + 2) * 86400);
    for (const Share& share : shares) {
      const v1::Part& part = *push.add_parts() = PartOf(share);
      if (share.rank == 0) *push.add_facts() = FactsOf(share.draw, part);
      period.set_end_time(std::max(period.end_time(), part.end_time()));
    }
    return push;
  }

 private:
  std::string NameOf(int node) const { return absl::StrCat("c", node % load_.nodes); }

  std::pair<int, std::vector<Share>> NextShares() {
    const std::lock_guard lock(mutex_);
    while (full_.empty() && drawn_ < load_.runs) {
      const Draw draw = NextDraw();
      for (int rank = 0; rank < draw.nodes; ++rank) {
        const int node = (draw.first_node + rank) % load_.nodes;
        waiting_[node].push_back({draw, rank});
        if (waiting_[node].size() == load_.parts_of_push) full_.push_back(node);
      }
    }
    while (full_.empty() && flushed_ < load_.nodes) {
      if (!waiting_[flushed_].empty()) full_.push_back(flushed_);
      ++flushed_;
    }
    if (full_.empty()) return {};
    const int node = full_.back();
    full_.pop_back();
    return {node, std::exchange(waiting_[node], {})};
  }

  Draw NextDraw() {
    const auto between = [this](double low, double high) {
      return std::uniform_real_distribution(low, high)(random_);
    };
    const bool is_wide = between(0, 1) < 0.05;
    const std::vector<const RealJob*>& choices = is_wide ? wide_ : narrow_;
    const double share_to_come = 1 - static_cast<double>(drawn_) / static_cast<double>(load_.runs);
    return {.job = load_.first_job + drawn_++,
            .real = choices[random_() % choices.size()],
            .first_node = static_cast<int>(random_() % load_.nodes),
            .nodes = is_wide ? std::min(static_cast<int>(std::lround(std::exp2(between(1, 6)))),
                                        load_.nodes)
                             : 1,
            .user = static_cast<uint32_t>(std::pow(between(0, 1), 3) * 500),
            .end_time = load_.end_time - share_to_come * load_.days * 86400,
            .stretch = std::exp2(random_() % 8),
            .cpu_factor = between(0.3, 1),
            .memory_factor = between(0.3, 1)};
  }

  // Half of the jobs are tasks of arrays.
  static std::string DisplayIdOf(int64_t job) {
    return job / 50 % 2 == 0 ? absl::StrCat(job) : absl::StrCat(job - job % 50, "_", job % 50);
  }

  static void ScaleUse(const Draw& draw, v1::Part& part) {
    const double cpu = draw.cpu_factor * draw.stretch;
    const auto memory = [&draw](uint64_t bytes) {
      return static_cast<uint64_t>(static_cast<double>(bytes) * draw.memory_factor);
    };
    v1::Usage& usage = *part.mutable_usage();
    usage.set_cpu_seconds(usage.cpu_seconds() * cpu);
    usage.set_cpu_user_seconds(usage.cpu_user_seconds() * cpu);
    usage.set_cpu_system_seconds(usage.cpu_system_seconds() * cpu);
    usage.set_memory_peak_bytes(memory(usage.memory_peak_bytes()));
    usage.set_memory_peak_upper_bytes(memory(usage.memory_peak_upper_bytes()));
    usage.set_memory_need_bytes(memory(usage.memory_need_bytes()));
    for (v1::Command& command : *part.mutable_commands())
      command.set_cpu_seconds(command.cpu_seconds() * cpu);
    for (v1::Series& series : *part.mutable_timeline()->mutable_series()) {
      const double factor =
          series.quantity() == v1::QUANTITY_MEMORY ? draw.memory_factor : draw.cpu_factor;
      for (double& total : *series.mutable_totals()) total *= factor * draw.stretch;
      for (double& peak : *series.mutable_peaks()) peak *= factor;
    }
  }

  static void MoveInTime(const Draw& draw, v1::Part& part) {
    // The shift is a whole number of buckets, even if the real job's nodes had buckets of two
    // widths.
    const double step = 2 * draw.stretch;
    const double origin = 2 * std::ceil(draw.real->parts[0].end_time() / 2);
    const auto moved = [&](double time) {
      return std::floor(draw.end_time / step) * step + (time - origin) * draw.stretch;
    };
    part.set_start_time(moved(part.start_time()));
    part.set_end_time(moved(part.end_time()));
    v1::Timeline& timeline = *part.mutable_timeline();
    timeline.set_start_time(moved(timeline.start_time()));
    timeline.set_end_time(moved(timeline.end_time()));
    timeline.set_bucket_seconds(timeline.bucket_seconds() * static_cast<uint32_t>(draw.stretch));
    for (v1::Step& each : *part.mutable_steps()) {
      each.set_start_time(moved(each.start_time()));
      if (each.has_end_time()) each.set_end_time(moved(each.end_time()));
    }
    v1::Progress& progress = *part.mutable_progress();
    if (progress.has_last_cpu_time()) progress.set_last_cpu_time(moved(progress.last_cpu_time()));
    if (progress.has_first_write_time())
      progress.set_first_write_time(moved(progress.first_write_time()));
    if (progress.has_last_write_time())
      progress.set_last_write_time(moved(progress.last_write_time()));
  }

  v1::Part PartOf(const Share& share) const {
    const Draw& draw = share.draw;
    v1::Part part = draw.real->parts[share.rank == 0 ? 0 : 1];
    ScaleUse(draw, part);
    MoveInTime(draw, part);
    part.set_node(NameOf(draw.first_node + share.rank));
    part.set_job_id(absl::StrCat(draw.job));
    part.set_uid(10'000 + draw.user);
    part.set_sequence(static_cast<uint64_t>(part.start_time()) * 1'000'000 + draw.job % 1'000'000);
    part.clear_aliases();
    part.mutable_claims()->set_display_id(DisplayIdOf(draw.job));
    part.mutable_claims()->set_node_count(draw.nodes);
    part.mutable_claims()->set_first_host(NameOf(draw.first_node));
    return part;
  }

  v1::Facts FactsOf(const Draw& draw, const v1::Part& leader) const {
    const v1::Facts& real = draw.real->facts;
    v1::Facts facts = real;
    facts.set_job_id(leader.job_id());
    facts.set_display_id(DisplayIdOf(draw.job));
    facts.set_uid(leader.uid());
    facts.set_user(absl::StrCat("user", draw.user));
    facts.set_account(absl::StrCat("project", draw.user / 5));
    facts.set_start_time(std::floor(leader.start_time()));
    facts.set_end_time(std::ceil(leader.end_time()));
    facts.set_submit_time(facts.start_time() - static_cast<double>(draw.job % 3600));
    facts.set_eligible_time(facts.submit_time());
    facts.set_wall_seconds(facts.end_time() - facts.start_time());
    facts.set_time_limit_seconds(real.time_limit_seconds() * draw.stretch);
    facts.set_script_host(leader.node());
    facts.set_node_count(draw.nodes);
    facts.clear_hosts();
    facts.clear_host_cpus();
    facts.clear_host_memory_bytes();
    v1::Resources& allocation = *facts.mutable_allocation();
    allocation.set_cpus(allocation.cpus() / real.hosts_size() * draw.nodes);
    allocation.set_memory_bytes(allocation.memory_bytes() / real.hosts_size() * draw.nodes);
    for (int rank = 0; rank < draw.nodes; ++rank) {
      facts.add_hosts(NameOf(draw.first_node + rank));
      facts.add_host_cpus(allocation.cpus() / draw.nodes);
    }
    return facts;
  }

  const Load& load_;
  const std::vector<RealJob> real_jobs_;
  std::vector<const RealJob*> narrow_;
  std::vector<const RealJob*> wide_;

  std::mutex mutex_;
  std::mt19937_64 random_{static_cast<uint64_t>(load_.first_job)};
  int64_t drawn_ = 0;
  std::vector<std::vector<Share>> waiting_;  // By node.
  std::vector<int> full_;
  int flushed_ = 0;
};

struct Pushed {
  int64_t parts = 0;
  int64_t repeats = 0;
  double cpu_seconds = 0;
};

std::unique_ptr<v1::ArchiveService::Stub> Dial(const std::string& socket) {
  // A channel of its own does not inherit the pause that follows a failed connection.
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return v1::ArchiveService::NewStub(
      grpc::CreateCustomChannel("unix:" + socket, grpc::InsecureChannelCredentials(), arguments));
}

void KeepPushing(const Load& load, size_t archive, Cluster& cluster, Pushed& pushed) {
  auto stub = Dial(load.sockets[archive % load.sockets.size()]);
  const auto send = [&stub](const v1::PushRequest& push) {
    grpc::ClientContext call;
    v1::PushResponse response;
    return stub->Push(&call, push, &response).ok();
  };
  while (const std::optional<v1::PushRequest> push = cluster.NextPush()) {
    while (!send(*push)) {
      ++pushed.repeats;
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      stub = Dial(load.sockets[++archive % load.sockets.size()]);
    }
    pushed.parts += push->parts_size();
    for (const v1::Part& part : push->parts()) pushed.cpu_seconds += part.usage().cpu_seconds();
  }
}

int PushAll(int argc, char** argv) {
  Load load;
  CLI::App app("Pushes made-up runs to an archive.");
  app.add_option("records", load.records)->required();
  app.add_option("sockets", load.sockets)->required();
  app.add_option("--cluster", load.cluster);
  app.add_option("--first-job", load.first_job);
  app.add_option("--runs", load.runs);
  app.add_option("--days", load.days, "The time over which the runs end.");
  app.add_option("--end-time", load.end_time);
  app.add_option("--nodes", load.nodes);
  app.add_option("--parts-of-push", load.parts_of_push);
  app.add_option("--threads", load.threads);
  CLI11_PARSE(app, argc, argv);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  Cluster cluster(load);
  if (!cluster.has_real_jobs()) {
    std::cerr << "cannot read " << load.records << '\n';
    return 1;
  }
  std::vector<Pushed> of_thread(load.threads);
  {
    std::vector<std::jthread> threads;
    for (size_t i = 0; i < of_thread.size(); ++i)
      threads.emplace_back(KeepPushing, std::cref(load), i, std::ref(cluster),
                           std::ref(of_thread[i]));
  }
  Pushed all;
  for (const Pushed& each : of_thread)
    all = {all.parts + each.parts, all.repeats + each.repeats, all.cpu_seconds + each.cpu_seconds};
  std::cout << absl::StrFormat(R"({"runs": %d, "parts": %d, "repeats": %d, "cpu_seconds": %.17g})",
                               load.runs, all.parts, all.repeats, all.cpu_seconds)
            << '\n';
  return 0;
}

}  // namespace
}  // namespace jobtop

// NOLINTNEXTLINE(bugprone-exception-escape): a tool may end on an exception.
int main(int argc, char** argv) { return jobtop::PushAll(argc, argv); }

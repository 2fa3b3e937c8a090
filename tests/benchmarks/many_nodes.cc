// Many nodes in one process, and the least that a client can do to call them. Node N has the
// address 10.94.(N / 250).(N % 250 + 1).
//   many_nodes serve FOLDER ALL NODES      each of the host list NODES is a server, and is in a job
//                                          of ALL nodes. Its part is FOLDER/recording. If ALL is 1,
//                                          each has ten jobs of its own, as an overview shows them
//   many_nodes simulate FOLDER ALL NODES   each is a server that heads a branch of simulated nodes
//   many_nodes call ALL                    calls each with MUNGE, checks its proof, and parses
#include <grpcpp/grpcpp.h>
#include <sys/prctl.h>

#include <fstream>
#include <future>
#include <iostream>
#include <list>
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/host_list.h"
#include "common/status.h"
#include "daemon/server/tree_service.h"
#include "jobtop/v1/node_service.grpc.pb.h"
#include "jobtop/v1/tree_service.grpc.pb.h"
#include "model/process_selection.h"
#include "model/timeline.h"
#include "model/timeline_digest.h"
#include "rpc/grpc_setup.h"
#include "rpc/node_calls.h"
#include "tests/support/simulated_nodes.h"

namespace jobtop {
namespace {

using Health = SimulatedNodes::Health;

std::string NameOfNode(int index) { return absl::StrCat("c", index); }
int IndexOfNode(const std::string& name) { return std::stoi(name.substr(1)); }
std::string AddressOfNode(int index) {
  return absl::StrCat("10.94.", index / 250, ".", index % 250 + 1);
}

// Of each 128 nodes, one is slow, one is not there, and one takes connections and says nothing.
Health HealthOfNode(int index) {
  if (index % 128 == 77) return Health::kSlow;
  if (index % 128 == 100) return Health::kStopped;
  return index % 128 == 101 ? Health::kSilent : Health::kFine;
}

// Sleeps until the next multiple of the stream's period, which is a whole number of ticks.
void AwaitNextAnswer(const v1::WatchPartsRequest& request) {
  constexpr double kTick = SimulatedNodes::kTickSeconds;
  const double period = kTick * std::max(1.0, std::round(request.period_seconds() / kTick));
  std::this_thread::sleep_for(std::chrono::duration<double>(period - std::fmod(Uptime(), period)));
}

// A real daemon's answer for one node, as each node of a large job would give it.
class Recording {
 public:
  // The recorded job is young, so its timeline is replaced by a full one.
  Recording(v1::NodeReport report, int all_nodes)
      : recorded_(std::move(report)), all_nodes_(all_nodes) {
    v1::Part& part = *recorded_.mutable_parts(0)->mutable_part();
    constexpr int kSeconds = 1000;
    part.set_start_time(part.end_time() - kSeconds);
    for (const v1::Timeline young = std::exchange(*part.mutable_timeline(), {});
         const v1::Series& series : young.series()) {
      const TimelinePoint last = PointsOf(young, series.quantity()).back();
      for (int second = 0; second < kSeconds; ++second) {
        const double from = part.start_time() + second;
        const double level = last.peak * (1 + second % 37) / 37;
        AddTotal(series.quantity(), from, from + 1, level, *part.mutable_timeline());
        AddPeak(series.quantity(), from, from + 1, level, *part.mutable_timeline());
      }
    }
  }

  v1::NodeReport ReportOf(const std::string& name, const v1::ProcessQuery* query) const {
    const int index = IndexOfNode(name);
    v1::NodeReport report;
    *report.mutable_node() = recorded_.node();
    report.mutable_node()->set_name(name);
    report.mutable_node()->set_interval_seconds(SimulatedNodes::kTickSeconds);
    *report.mutable_untracked() = recorded_.untracked();
    if (all_nodes_ == 1) {
      AddSmallJobs(name, report);
      return report;
    }
    const v1::PartView& recorded = recorded_.parts(0);
    v1::PartView& view = *report.add_parts();
    v1::Part& part = *view.mutable_part() = recorded.part();
    part.set_node(name);
    part.mutable_claims()->set_node_count(all_nodes_);
    part.set_role(index == 0 ? v1::ROLE_LEADER : v1::ROLE_MEMBER);
    part.set_start_time(part.start_time() + 0.5 * (index % 16));  // A large job starts slowly.
    if (query == nullptr) return report;
    part.clear_commands();
    std::vector<v1::Process> rows(recorded.processes().begin(), recorded.processes().end());
    *view.mutable_census() = recorded.census();
    v1::LiveRanks& ranks = *view.mutable_census()->add_ranks();
    ranks.set_group_size(all_nodes_ * rows.size());
    for (v1::Process& row : rows) {
      row.mutable_rank()->set_group_size(ranks.group_size());
      row.mutable_rank()->set_number(index * rows.size() + ranks.numbers_size());
      ranks.add_numbers(row.rank().number());
    }
    size_t budget = SIZE_MAX;
    SelectProcesses(*query, rows, /*only_user=*/std::nullopt, budget, view);
    return report;
  }

 private:
  void AddSmallJobs(const std::string& name, v1::NodeReport& report) const {
    constexpr int kJobsOfNode = 10;
    v1::PartView small = recorded_.parts(0);
    *small.mutable_timeline_digest() = DigestOf(small.part().timeline(), nullptr);
    small.clear_processes();
    v1::Part& part = *small.mutable_part();
    part.clear_timeline();
    part.clear_commands();
    part.clear_phases();
    part.set_node(name);
    part.set_role(v1::ROLE_LEADER);
    for (int slot = 0; slot < kJobsOfNode; ++slot) {
      const int job = IndexOfNode(name) * kJobsOfNode + slot + 1;
      part.set_job_id(absl::StrCat(job));
      part.set_sequence(job);
      part.mutable_claims()->set_display_id(part.job_id());
      part.mutable_activity()->set_cpu_percent(job * 37 % 1200);
      *report.add_parts() = small;
    }
  }

  v1::NodeReport recorded_;
  const int all_nodes_;
};

class RecordedNode final : public v1::NodeService::Service {
 public:
  RecordedNode(Endpoint& endpoint, Peer peer, const Recording& recording)
      : endpoint_(endpoint), peer_(peer), recording_(recording) {}

  grpc::Status GetParts(grpc::ServerContext* call, const v1::GetPartsRequest* request,
                        v1::GetPartsResponse* response) override {
    return endpoint_.Serve(peer_, *call, kGetPartsMethod, *request, [&](uid_t /*caller*/) {
      *response->mutable_report() =
          Report(request->has_processes() ? &request->processes() : nullptr);
      return absl::OkStatus();
    });
  }

  grpc::Status WatchParts(grpc::ServerContext* call, const v1::WatchPartsRequest* request,
                          grpc::ServerWriter<v1::WatchPartsResponse>* stream) override {
    return endpoint_.ServeStream(peer_, *call, kWatchPartsMethod, *request, [&](uid_t /*caller*/) {
      v1::WatchPartsResponse response;
      *response.mutable_report() = Report(&request->processes());
      while (stream->Write(response)) AwaitNextAnswer(*request);
      return absl::OkStatus();
    });
  }

 private:
  v1::NodeReport Report(const v1::ProcessQuery* query) const {
    const std::string name = endpoint_.settings()->config.daemon.node_name;
    if (HealthOfNode(IndexOfNode(name)) == Health::kSlow)
      std::this_thread::sleep_for(std::chrono::seconds(1));
    return recording_.ReportOf(name, query);
  }

  Endpoint& endpoint_;
  const Peer peer_;
  const Recording& recording_;
};

// The responses of branches whose nodes are simulated. Each is worked out once, with the real
// merging code, because one machine cannot do the work of 10,000 in time. Thread-safe.
class SimulatedBranches {
 public:
  explicit SimulatedBranches(const Recording& recording) : recording_(recording) {}

  const v1::GatherResponse& ResponseTo(const v1::GatherBranchRequest& request) {
    const absl::MutexLock lock(&mutex_);
    const auto [entry, is_new] = responses_.try_emplace(request.gather().SerializeAsString());
    if (is_new) entry->second = Simulate(request);
    return entry->second;
  }

 private:
  class SteppedClock final : public Clock {
   public:
    Instant Now() const override { return {.wall = uptime, .uptime = uptime}; }
    double Uptime() const override { return uptime; }
    bool Await(absl::Mutex& /*mutex*/, const absl::Condition& condition,
               double /*deadline_uptime*/) override {
      return condition.Eval();
    }

    double uptime = 0;
  };

  v1::GatherResponse Simulate(const v1::GatherBranchRequest& request) const {
    SteppedClock clock;
    SimulatedNodes nodes(clock, std::bind_front(&Recording::ReportOf, &recording_));
    for (const std::string& name : request.gather().nodes())
      nodes.health[name] = HealthOfNode(IndexOfNode(name));
    TreeHead head(nodes.SourcesOf("head"), PlaceOfBranch(request, clock.uptime),
                  RequestOfBranch(request, SimulatedNodes::kPort));
    while (true) {
      clock.uptime += 0.05;
      nodes.Step();
      if (std::optional<v1::GatherResponse> response = head.Poll()) return *std::move(response);
    }
  }

  const Recording& recording_;
  absl::Mutex mutex_;
  std::map<std::string, v1::GatherResponse> responses_ ABSL_GUARDED_BY(mutex_);
};

class SimulatingHead final : public v1::TreeService::Service {
 public:
  SimulatingHead(Endpoint& endpoint, Peer peer, SimulatedBranches& branches)
      : endpoint_(endpoint), peer_(peer), branches_(branches) {}

  grpc::Status GatherBranch(grpc::ServerContext* call, const v1::GatherBranchRequest* request,
                            grpc::ServerWriter<v1::GatherResponse>* stream) override {
    return endpoint_.ServeStream(
        peer_, *call, kGatherBranchMethod, *request, [&](uid_t /*caller*/) {
          std::future<const v1::GatherResponse&> made = std::async(
              std::launch::async, &SimulatedBranches::ResponseTo, &branches_, std::cref(*request));
          do {
            stream->Write({});
          } while (made.wait_for(std::chrono::duration<double>(kSecondsBetweenFirstSigns)) !=
                   std::future_status::ready);
          const v1::GatherResponse& response = made.get();
          while (stream->Write(response) && IsWatch(request->gather())) {
            std::future<void> due = std::async(std::launch::async, AwaitNextAnswer,
                                               request->gather().questions(0).watch_parts());
            while (due.wait_for(std::chrono::duration<double>(kSecondsBetweenLaterSigns)) !=
                   std::future_status::ready)
              stream->Write({});
          }
          return absl::OkStatus();
        });
  }

 private:
  Endpoint& endpoint_;
  const Peer peer_;
  SimulatedBranches& branches_;
};

// A daemon that gathers whichever nodes it is asked for.
struct Server {
  explicit Server(std::unique_ptr<Endpoint> bound) : endpoint(std::move(bound)) {}

  static std::vector<NodeAddress> Locate(uid_t /*caller*/, const v1::GatherRequest& request) {
    std::vector<NodeAddress> nodes;
    for (const std::string& name : request.nodes())
      nodes.push_back(SimulatedNodes::AddressOf(name));
    return nodes;
  }

  const std::unique_ptr<Endpoint> endpoint;
  Gatherings gatherings;
  OutboundLimiter outbound{endpoint->access(), Clock::Real()};
  RateLimiter branches;
  const TreeContext tree{*endpoint, gatherings, outbound, branches, Locate};
};

absl::Status ServeNodes(bool simulates, const std::string& folder, int all_nodes,
                        const std::string& host_list) {
  constexpr int kUsualSlackNanoseconds = 50'000;
  v1::GetPartsResponse recorded;
  std::ifstream file(folder + "/recording");
  if (!recorded.ParseFromIstream(&file) || recorded.report().parts().empty())
    return absl::NotFoundError("no recording");
  const Recording recording(recorded.report(), all_nodes);
  SimulatedBranches branches(recording);
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(host_list));
  std::list<Server> servers;
  for (const std::string& name : names) {
    const int index = IndexOfNode(name);
    if (HealthOfNode(index) == Health::kStopped) continue;
    // All the servers share this machine's CPUs, so each must be more patient than usual.
    const Config config{.daemon = {.socket = absl::StrCat(folder, "/", index),
                                   .listen = AddressOfNode(index),
                                   .node_name = name},
                        .network = {.timeout_seconds = 10}};
    ASSIGN_OR_RETURN(const Settings settings, Settings::Prepare(config, nullptr));
    ASSIGN_OR_RETURN(auto endpoint, Endpoint::Bind(settings, config.network.port));
    Server& server = servers.emplace_back(std::move(endpoint));
    if (HealthOfNode(index) == Health::kSilent) continue;
    // A daemon checks its new connections 40 times a second, and a thousand doing so at once would
    // fill this machine. The thread that does it inherits slack timers, and gRPC's threads do not.
    prctl(PR_SET_TIMERSLACK, name == "c0" ? kUsualSlackNanoseconds : 1'000'000'000);
    server.endpoint->Start([&server, &recording, &branches, simulates](Peer peer) {
      prctl(PR_SET_TIMERSLACK, kUsualSlackNanoseconds);
      Acceptor::Services services;
      services.push_back(std::make_unique<RecordedNode>(*server.endpoint, peer, recording));
      services.push_back(simulates
                             ? std::make_unique<SimulatingHead>(*server.endpoint, peer, branches)
                             : MakeTreeService(server.tree, peer));
      return services;
    });
  }
  std::cout << "ready" << std::endl;
  pause();
  return absl::OkStatus();
}

struct BareCall {
  CallSeal::Sealed sealed;
  std::unique_ptr<v1::NodeService::Stub> stub;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncResponseReader<v1::GetPartsResponse>> reader;
  v1::GetPartsResponse response;
  grpc::Status status;
};

// Prints how many answered.
absl::Status CallNodes(int count) {
  ASSIGN_OR_RETURN(const CallSeal seal, CallSeal::Create({}));
  v1::GetPartsRequest request;
  request.mutable_jobs()->add_job_ids("1");
  request.set_details(true);
  grpc::CompletionQueue queue;
  std::list<BareCall> calls;
  for (int index = 0; index < count; ++index) {
    BareCall& call = calls.emplace_back();
    const std::string address = AddressOfNode(index) + ":9310";
    ASSIGN_OR_RETURN(call.sealed, seal.Seal({NameOfNode(index), address}, kGetPartsMethod,
                                            request.SerializeAsString()));
    call.stub = v1::NodeService::NewStub(
        grpc::CreateChannel("ipv4:" + address, grpc::InsecureChannelCredentials()));
    call.context.AddMetadata(kCredentialKey, call.sealed.credential);
    call.context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(8));
    call.reader = call.stub->AsyncGetParts(&call.context, request, &queue);
    call.reader->Finish(&call.response, &call.status, &call);
  }
  int answered = 0;
  void* tag = nullptr;
  for (bool ok = false; count-- > 0 && queue.Next(&tag, &ok);) {
    const BareCall& call = *static_cast<BareCall*>(tag);
    if (!call.status.ok()) continue;
    const grpc::string_ref proof = call.context.GetServerInitialMetadata().find(kProofKey)->second;
    RETURN_IF_ERROR(seal.CheckProof({proof.data(), proof.size()}, call.sealed.statement));
    ++answered;
  }
  std::cout << answered << std::endl;
  std::_Exit(0);
}

}  // namespace
}  // namespace jobtop

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  jobtop::PrepareGrpc();
  jobtop::RaiseOpenFileLimit();
  std::cerr << (words.at(0) == "call" ? jobtop::CallNodes(std::stoi(words.at(1)))
                                      : jobtop::ServeNodes(words.at(0) == "simulate", words.at(1),
                                                           std::stoi(words.at(2)), words.at(3)))
            << '\n';
  return 1;
}

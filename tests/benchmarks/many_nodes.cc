// Many nodes in one process, and the least that a client can do to call them. Node N has the
// address 10.94.(N / 250).(N % 250 + 1).
//   many_nodes serve FIRST COUNT FOLDER   each answers with FOLDER/recording, a GetPartsResponse
//   many_nodes call COUNT [details]       calls each with MUNGE, checks its proof, and parses
#include <grpcpp/grpcpp.h>

#include <fstream>
#include <iostream>
#include <list>
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/status.h"
#include "daemon/server/endpoint.h"
#include "jobtop/v1/node_service.grpc.pb.h"
#include "model/process_selection.h"
#include "rpc/grpc_setup.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

constexpr double kTickSeconds = 2;

std::string NameOfNode(int index) { return absl::StrCat("c", index); }
std::string AddressOfNode(int index) {
  return absl::StrCat("10.94.", index / 250, ".", index % 250 + 1);
}

// One in 128 takes a second over its first answer.
class RecordedNode final : public v1::NodeService::Service {
 public:
  RecordedNode(Endpoint& endpoint, Peer peer, const v1::NodeReport& recording, int index)
      : endpoint_(endpoint), peer_(peer), recording_(recording), index_(index) {}

  grpc::Status GetParts(grpc::ServerContext* call, const v1::GetPartsRequest* request,
                        v1::GetPartsResponse* response) override {
    return endpoint_.Serve(peer_, *call, kGetPartsMethod, *request, [&](uid_t /*caller*/) {
      *response->mutable_report() =
          Report(request->has_processes() ? &request->processes() : nullptr);
      if (!request->details()) StripHistory(*response->mutable_report(), /*keep_timeline=*/false);
      return absl::OkStatus();
    });
  }

  grpc::Status WatchParts(grpc::ServerContext* call, const v1::WatchPartsRequest* request,
                          grpc::ServerWriter<v1::WatchPartsResponse>* stream) override {
    return endpoint_.ServeStream(peer_, *call, kWatchPartsMethod, *request, [&](uid_t /*caller*/) {
      const v1::NodeReport report = Report(&request->processes());
      const double ticks = std::max(1.0, std::round(request->period_seconds() / kTickSeconds));
      v1::WatchPartsResponse response;
      for (double timeline_uptime = 0; !call->IsCancelled();) {
        *response.mutable_report() = report;
        const bool is_due = Uptime() >= timeline_uptime;
        if (is_due) timeline_uptime = Uptime() + request->timeline_period_seconds();
        StripHistory(*response.mutable_report(), is_due);
        stream->Write(response);
        std::this_thread::sleep_for(std::chrono::duration<double>(
            ticks * kTickSeconds - std::fmod(Uptime(), kTickSeconds)));
      }
      return absl::OkStatus();
    });
  }

 private:
  static void StripHistory(v1::NodeReport& report, bool keep_timeline) {
    v1::Part& part = *report.mutable_parts(0)->mutable_part();
    part.clear_commands();
    if (!keep_timeline) part.clear_timeline();
  }

  v1::NodeReport Report(const v1::ProcessQuery* query) const {
    if (index_ % 128 == 77) std::this_thread::sleep_for(std::chrono::seconds(1));
    v1::NodeReport report;
    *report.mutable_node() = recording_.node();
    report.mutable_node()->set_name(NameOfNode(index_));
    report.mutable_node()->set_interval_seconds(kTickSeconds);
    const v1::PartView& recorded = recording_.parts(0);
    v1::PartView& view = *report.add_parts();
    *view.mutable_part() = recorded.part();
    view.mutable_part()->set_node(NameOfNode(index_));
    view.mutable_part()->set_role(index_ == 0 ? v1::ROLE_LEADER : v1::ROLE_MEMBER);
    if (query == nullptr) return report;
    std::vector<v1::Process> rows(recorded.processes().begin(), recorded.processes().end());
    *view.mutable_census() = recorded.census();
    v1::LiveRanks& ranks = *view.mutable_census()->add_ranks();
    ranks.set_group_size(1024 * rows.size());
    for (v1::Process& row : rows) {
      row.mutable_rank()->set_group_size(ranks.group_size());
      row.mutable_rank()->set_number(index_ * rows.size() + ranks.numbers_size());
      ranks.add_numbers(row.rank().number());
    }
    size_t budget = SIZE_MAX;
    SelectProcesses(*query, rows, /*only_user=*/std::nullopt, budget, view);
    return report;
  }

  Endpoint& endpoint_;
  const Peer peer_;
  const v1::NodeReport& recording_;
  const int index_;
};

// Of each 128, one is not there, and one takes connections and says nothing.
absl::Status ServeNodes(int first, int count, const std::string& folder) {
  v1::GetPartsResponse recording;
  std::ifstream file(folder + "/recording");
  if (!recording.ParseFromIstream(&file) || recording.report().parts().empty())
    return absl::NotFoundError("no recording");
  std::vector<std::unique_ptr<Endpoint>> endpoints;
  for (int index = first; index < first + count; ++index) {
    if (index % 128 == 100) continue;
    const Config config{.daemon = {.socket = absl::StrCat(folder, "/", index),
                                   .listen = AddressOfNode(index),
                                   .node_name = NameOfNode(index)}};
    ASSIGN_OR_RETURN(const Settings settings, Settings::Prepare(config, nullptr));
    ASSIGN_OR_RETURN(endpoints.emplace_back(), Endpoint::Bind(settings, config.network.port));
    if (index % 128 == 101) continue;
    endpoints.back()->Start([endpoint = endpoints.back().get(), &recording, index](Peer peer) {
      Acceptor::Services services;
      services.push_back(
          std::make_unique<RecordedNode>(*endpoint, peer, recording.report(), index));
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
absl::Status CallNodes(int count, bool details) {
  ASSIGN_OR_RETURN(const CallSeal seal, CallSeal::Create({}));
  v1::GetPartsRequest request;
  request.mutable_jobs()->add_job_ids("1");
  request.set_details(details);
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
  std::cerr << (words.at(0) == "serve"
                    ? jobtop::ServeNodes(std::stoi(words.at(1)), std::stoi(words.at(2)),
                                         words.at(3))
                    : jobtop::CallNodes(std::stoi(words.at(1)), words.size() > 2))
            << '\n';
  return 1;
}

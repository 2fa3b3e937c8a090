#include "rpc/node_calls.h"

#include <google/protobuf/io/coded_stream.h>

#include "common/host_list.h"
#include "common/posix.h"
#include "common/status.h"

namespace jobtop {
namespace {

absl::Status ParseInto(const FanOut::Event& event, google::protobuf::Message& response) {
  RETURN_IF_ERROR(event.reply.status());
  return response.ParseFromString(*event.reply) ? absl::OkStatus() : UnreadableAnswer();
}

template <typename Response>
absl::StatusOr<Response> ParseReply(const FanOut::Event& event) {
  Response response;
  RETURN_IF_ERROR(ParseInto(event, response));
  return response;
}

// Returns the node's sampling interval, or 0. To save time it parses only the node's own
// description, which is the first field of the first field.
double IntervalInReply(const std::string& reply) {
  constexpr uint32_t kFirstMessage = 10;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(reply.data()),
                                               static_cast<int>(reply.size()));
  int size = 0;
  std::string bytes;
  v1::NodeInfo node;
  const bool was_read = input.ReadTag() == kFirstMessage && input.ReadVarintSizeAsInt(&size) &&
                        input.ReadTag() == kFirstMessage && input.ReadVarintSizeAsInt(&size) &&
                        input.ReadString(&bytes, size) && node.ParseFromString(bytes);
  return was_read && node.interval_seconds() > 0 ? std::min(node.interval_seconds(), 3600.0) : 0;
}

// Passes events to `handle` until it has said for `calls` of them that their node is finished.
template <typename Handler>
void AwaitCalls(FanOut& fan_out, size_t calls, Handler handle) {
  while (calls > 0) {
    WaitReadable(fan_out.fd(), 60);
    for (const FanOut::Event& event : fan_out.TakeEvents()) calls -= handle(event) ? 1 : 0;
  }
}

}  // namespace

bool AsksForPrivateText(const v1::GetPartsRequest& request) {
  return request.has_processes() || request.stacks() || request.kept_stacks();
}

double WorkSecondsOf(const v1::GetPartsRequest& request) {
  return request.stacks() ? kMaxStackAnswerSeconds : 0;
}

NodeReports ListParts(FanOut& fan_out, const std::vector<NodeAddress>& nodes,
                      const v1::ListPartsRequest& request) {
  const auto ask = [&](size_t index, uint64_t after_sequence) {
    v1::ListPartsRequest page = request;
    page.set_after_sequence(after_sequence);
    fan_out.Start({.id = index,
                   .node = nodes[index],
                   .method = kListPartsMethod,
                   .request = page.SerializeAsString()});
  };
  for (size_t i = 0; i < nodes.size(); ++i) ask(i, request.after_sequence());
  NodeReports reports(nodes.size(), v1::NodeReport());
  AwaitCalls(fan_out, nodes.size(), [&](const FanOut::Event& event) {
    const absl::StatusOr<v1::ListPartsResponse> page = ParseReply<v1::ListPartsResponse>(event);
    if (!page.ok()) {
      reports[event.id] = page.status();
      return true;
    }
    reports[event.id]->MergeFrom(page->report());
    if (!page->more() || page->report().parts().empty()) return true;
    ask(event.id, page->report().parts().rbegin()->part().sequence());
    return false;
  });
  return reports;
}

void CallEach(FanOut& fan_out, const std::vector<NodeAddress>& nodes, const char* method,
              const google::protobuf::Message& request, google::protobuf::Message& response,
              const std::function<void(size_t, const absl::Status&)>& handle) {
  for (size_t i = 0; i < nodes.size(); ++i)
    fan_out.Start(
        {.id = i, .node = nodes[i], .method = method, .request = request.SerializeAsString()});
  AwaitCalls(fan_out, nodes.size(), [&](const FanOut::Event& event) {
    handle(event.id, ParseInto(event, response));
    return true;
  });
}

absl::Status CallOne(FanOut& fan_out, const NodeAddress& node, const char* method,
                     const google::protobuf::Message& request, google::protobuf::Message& response,
                     bool is_private) {
  fan_out.Start({.node = node,
                 .method = method,
                 .request = request.SerializeAsString(),
                 .is_private = is_private});
  absl::Status outcome;
  AwaitCalls(fan_out, 1, [&](const FanOut::Event& event) {
    outcome = ParseInto(event, response);
    return true;
  });
  return outcome;
}

std::function<double(const std::string&)> SilenceOfWatch(double period_seconds,
                                                         double timeout_seconds) {
  // Only a daemon knows how often it samples, which may double at any time.
  return [allowance = period_seconds + timeout_seconds](const std::string& reply) {
    return allowance + 2 * IntervalInReply(reply);
  };
}

absl::StatusOr<std::vector<v1::GetLustreResponse>> GetLustre(
    FanOut& fan_out, const std::vector<NodeAddress>& servers, const v1::GetLustreRequest& request) {
  std::vector<v1::GetLustreResponse> answers(servers.size());
  v1::GetLustreResponse answer;
  absl::Status failure;
  CallEach(fan_out, servers, kGetLustreMethod, request, answer,
           [&](size_t index, const absl::Status& status) {
             answers[index] = answer;
             if (!status.ok())
               failure = absl::UnavailableError(servers[index].name + ": " +
                                                std::string(status.message()));
           });
  RETURN_IF_ERROR(failure);
  return answers;
}

std::vector<NodeAddress> ArchiveAddresses(const Config& config) {
  std::vector<NodeAddress> addresses;
  for (const std::string& address : config.archive.addresses) {
    const absl::StatusOr<HostPort> where = ParseHostPort(address);
    if (!where.ok()) continue;
    addresses.push_back({.name = where->host,
                         .host = where->host,
                         .port = where->port.value_or(Config::Archive::kDefaultPort),
                         .is_direct = true});
  }
  return addresses;
}

absl::Status UnreadableAnswer() {
  return absl::InternalError(
      "the answer from jobtopd cannot be read; tell the cluster's administrators");
}

}  // namespace jobtop

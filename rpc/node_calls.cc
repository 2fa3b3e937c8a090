#include "rpc/node_calls.h"

#include "common/host_list.h"
#include "common/posix.h"
#include "common/status.h"

namespace jobtop {
namespace {

absl::Status ParseInto(const FanOut::Event& event, google::protobuf::Message& response) {
  RETURN_IF_ERROR(event.reply.status());
  if (response.ParseFromString(*event.reply)) return absl::OkStatus();
  return absl::InternalError("jobtopd's answer makes no sense; tell the administrators");
}

template <typename Response>
absl::StatusOr<Response> ParseReply(const FanOut::Event& event) {
  Response response;
  RETURN_IF_ERROR(ParseInto(event, response));
  return response;
}

template <typename Response>
absl::StatusOr<v1::NodeReport> ParseReport(const FanOut::Event& event) {
  ASSIGN_OR_RETURN(Response response, ParseReply<Response>(event));
  return std::move(*response.mutable_report());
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

NodeReports GetParts(FanOut& fan_out, const std::vector<NodeAddress>& nodes,
                     const std::vector<v1::GetPartsRequest>& request_of_node) {
  for (size_t i = 0; i < nodes.size(); ++i) {
    fan_out.Start({.id = i,
                   .node = nodes[i],
                   .method = kGetPartsMethod,
                   .request = request_of_node[i].SerializeAsString()});
  }
  NodeReports reports(nodes.size());
  AwaitCalls(fan_out, nodes.size(), [&reports](const FanOut::Event& event) {
    reports[event.id] = ParseReport<v1::GetPartsResponse>(event);
    return true;
  });
  return reports;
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

absl::Status CallOne(FanOut& fan_out, const NodeAddress& node, const char* method,
                     const google::protobuf::Message& request,
                     google::protobuf::Message& response) {
  fan_out.Start({.node = node, .method = method, .request = request.SerializeAsString()});
  absl::Status status;
  AwaitCalls(fan_out, 1, [&](const FanOut::Event& event) {
    status = ParseInto(event, response);
    return true;
  });
  return status;
}

std::function<double(const std::string&)> SilenceOfWatch(double period_seconds,
                                                         double timeout_seconds) {
  // Only a daemon knows how often it samples.
  return [allowance = period_seconds + timeout_seconds](const std::string& reply) {
    const absl::StatusOr<v1::NodeReport> report = ParseWatchEvent({.reply = reply});
    return allowance + (report.ok() ? 2 * report->node().interval_seconds() : 0);
  };
}

absl::StatusOr<std::vector<v1::GetLustreResponse>> GetLustre(
    FanOut& fan_out, const std::vector<NodeAddress>& servers, const v1::GetLustreRequest& request) {
  for (size_t i = 0; i < servers.size(); ++i)
    fan_out.Start({.id = i,
                   .node = servers[i],
                   .method = kGetLustreMethod,
                   .request = request.SerializeAsString()});
  std::vector<v1::GetLustreResponse> answers(servers.size());
  absl::Status failure;
  AwaitCalls(fan_out, servers.size(), [&](const FanOut::Event& event) {
    if (const absl::Status status = ParseInto(event, answers[event.id]); !status.ok())
      failure =
          absl::UnavailableError(servers[event.id].name + ": " + std::string(status.message()));
    return true;
  });
  RETURN_IF_ERROR(failure);
  return answers;
}

std::optional<NodeAddress> ArchiveAddress(const Config& config) {
  const absl::StatusOr<HostPort> where = ParseHostPort(config.archive.address);
  if (config.archive.address.empty() || !where.ok()) return std::nullopt;
  return NodeAddress{.name = where->host,
                     .host = where->host,
                     .port = where->port.value_or(Config::Archive::kDefaultPort),
                     .is_direct = true};
}

absl::StatusOr<v1::NodeReport> ParseWatchEvent(const FanOut::Event& event) {
  return ParseReport<v1::WatchPartsResponse>(event);
}

}  // namespace jobtop

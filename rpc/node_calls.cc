#include "rpc/node_calls.h"

#include "common/posix.h"
#include "common/status.h"

namespace jobtop {
namespace {

template <typename Response>
absl::StatusOr<Response> ParseReply(const FanOut::Event& event) {
  RETURN_IF_ERROR(event.reply.status());
  Response response;
  if (!response.ParseFromString(*event.reply)) {
    return absl::InternalError("jobtopd's answer makes no sense; tell the administrators");
  }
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

absl::StatusOr<v1::GetRunResponse> GetRun(FanOut& fan_out, const NodeAddress& node,
                                          const v1::GetRunRequest& request) {
  fan_out.Start({.node = node, .method = kGetRunMethod, .request = request.SerializeAsString()});
  absl::StatusOr<v1::GetRunResponse> response;
  AwaitCalls(fan_out, 1, [&response](const FanOut::Event& event) {
    response = ParseReply<v1::GetRunResponse>(event);
    return true;
  });
  return response;
}

absl::StatusOr<v1::NodeReport> ParseWatchEvent(const FanOut::Event& event) {
  return ParseReport<v1::WatchPartsResponse>(event);
}

}  // namespace jobtop

#include "rpc/relayed_calls.h"

#include "absl/strings/str_cat.h"

namespace jobtop {

void RelayedCalls::Add(const FanOut::Call& call) {
  constexpr size_t kMaxBatchBytes = 700'000;
  const absl::MutexLock lock(&mutex_);
  const size_t bytes = call.request.size() + call.node.name.size() + call.node.host.size() + 100;
  if (unsent_.empty() || unsent_[last_batch_id_].calls_size() == kMaxForwardedCalls ||
      unsent_bytes_ + bytes > kMaxBatchBytes) {
    ++last_batch_id_;
    unsent_bytes_ = 0;
  }
  unsent_bytes_ += bytes;
  unsent_are_private_ |= call.is_private;
  batches_[last_batch_id_][call.id] = call.max_silence != nullptr;
  v1::ForwardedCall& forwarded = *unsent_[last_batch_id_].add_calls();
  forwarded.set_id(call.id);
  forwarded.set_node(call.node.name);
  forwarded.set_host(call.node.host);
  forwarded.set_method(call.method);
  forwarded.set_request(call.request);
}

void RelayedCalls::Cancel(size_t id) {
  const absl::MutexLock lock(&mutex_);
  for (auto& [batch_id, batch] : batches_) batch.erase(id);
}

std::vector<FanOut::Call> RelayedCalls::TakeNewBatches() {
  const absl::MutexLock lock(&mutex_);
  std::vector<FanOut::Call> calls;
  for (const auto& [id, request] : std::exchange(unsent_, {})) {
    calls.push_back({.id = id,
                     .node = relay_,
                     .method = kForwardMethod,
                     .request = request.SerializeAsString(),
                     .max_silence = [seconds = timeout_seconds_ +
                                               2](const std::string& /*reply*/) { return seconds; },
                     .is_private = unsent_are_private_});
  }
  unsent_are_private_ = false;
  return calls;
}

std::vector<size_t> RelayedCalls::TakeIdleBatches() {
  const absl::MutexLock lock(&mutex_);
  std::vector<size_t> ids;
  for (const auto& [id, batch] : batches_) {
    if (batch.empty()) ids.push_back(id);
  }
  for (const size_t id : ids) {
    batches_.erase(id);
    unsent_.erase(id);
  }
  return ids;
}

void RelayedCalls::UnpackOne(const FanOut::Event& event, Batch& batch,
                             std::vector<FanOut::Event>& events) const {
  v1::ForwardResponse response;
  if (!event.reply.ok() || !response.ParseFromString(*event.reply)) {
    const absl::Status failure(
        event.reply.ok() ? absl::StatusCode::kInternal : event.reply.status().code(),
        absl::StrCat("requests to the nodes go through the relay ", relay_.name, ", where ",
                     event.reply.ok()
                         ? "the answer cannot be read; tell the cluster's administrators"
                         : event.reply.status().message()));
    for (const auto& [id, is_stream] : std::exchange(batch, {}))
      events.push_back({.id = id, .reply = failure});
  }
  for (v1::ForwardedReply& reply : *response.mutable_replies()) {
    const auto call = batch.find(reply.id());
    if (call == batch.end()) continue;
    if (reply.code() != 0 || !call->second) batch.erase(call);
    FanOut::Event& unpacked = events.emplace_back(FanOut::Event{.id = reply.id(), .reply = ""});
    if (reply.code() == 0) {
      unpacked.reply = std::move(*reply.mutable_content());
    } else {
      unpacked.reply =
          absl::Status(static_cast<absl::StatusCode>(std::min(reply.code(), 16U)), reply.content());
    }
  }
}

std::vector<FanOut::Event> RelayedCalls::Unpack(std::vector<FanOut::Event> events) {
  const absl::MutexLock lock(&mutex_);
  std::vector<FanOut::Event> unpacked;
  for (FanOut::Event& event : events) {
    if (event.id < kFirstBatchId) {
      unpacked.push_back(std::move(event));
    } else if (const auto batch = batches_.find(event.id); batch != batches_.end()) {
      UnpackOne(event, batch->second, unpacked);
    }
  }
  return unpacked;
}

}  // namespace jobtop

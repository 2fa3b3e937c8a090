#include "rpc/fan_out.h"

#include <grpcpp/alarm.h>
#include <grpcpp/generic/generic_stub.h>

#include <atomic>
#include <deque>
#include <list>
#include <optional>
#include <set>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/worker_pool.h"
#include "rpc/call_setup.h"
#include "rpc/grpc_setup.h"
#include "rpc/relayed_calls.h"

namespace jobtop {
namespace {

constexpr size_t kPreparingThreads = 16;

constexpr double kDeadlineCheckSeconds = 0.02;

// The state of one call. At most one gRPC operation is pending, and its tag is the Exchange.
struct Exchange {
  enum class Stage { kPreparing, kStarting, kWriting, kProving, kReading, kFinishing, kOver };

  std::shared_ptr<Preparation> preparation;
  Stage stage = Stage::kPreparing;
  double deadline = 0;
  bool lacks_proof = false;  // The answer has begun, and there is no proof in it.
  bool reported = false;     // The call's last event has been sent.
  std::shared_ptr<grpc::Channel> channel;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  grpc::ByteBuffer buffer;
  grpc::Status status;

  const FanOut::Call& call() const { return preparation->call; }
  bool over_tcp() const { return call().node.socket.empty(); }
};

std::string ToString(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  if (!buffer.DumpToSingleSlice(&slice).ok()) return "";
  return {reinterpret_cast<const char*>(slice.begin()), slice.size()};
}

}  // namespace

class FanOut::Engine {
 public:
  Engine(CallSeal seal, double timeout_seconds, const Clock& clock)
      : shared_(std::make_shared<Shared>(std::move(seal))),
        timeout_seconds_(timeout_seconds),
        clock_(clock) {
    const absl::MutexLock lock(&shared_->mutex);
    shared_->engine = this;
    thread_ = std::thread(&Engine::Run, this);
  }

  ~Engine() {
    {
      const absl::MutexLock lock(&shared_->mutex);
      WakeThread();
      shared_->engine = nullptr;
    }
    thread_.join();
  }
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  void Start(Call call) {
    if (const std::optional<uid_t> user = shared_->seal.acts_for()) {
      call.on_behalf_of = user;
      call.node.socket.clear();
    }
    auto preparation = std::make_shared<Preparation>();
    preparation->call = std::move(call);
    Enqueue(preparation);
  }

  void Cancel(size_t id) {
    const absl::MutexLock lock(&shared_->mutex);
    cancelled_.insert(id);
    WakeThread();
  }

  int fd() const { return has_events_.fd(); }

  std::vector<Event> TakeEvents() {
    const absl::MutexLock lock(&shared_->mutex);
    has_events_.Clear();
    return std::exchange(events_, {});
  }

 private:
  using Stage = Exchange::Stage;

  // The state that the workers use, which may outlive the engine.
  struct Shared {
    explicit Shared(CallSeal call_seal) : seal(std::move(call_seal)) {}

    const CallSeal seal;
    absl::Mutex mutex;
    Engine* engine ABSL_GUARDED_BY(mutex) = nullptr;  // Null once the engine is stopping.
    std::deque<std::shared_ptr<Preparation>> unprepared ABSL_GUARDED_BY(mutex);
    size_t workers ABSL_GUARDED_BY(mutex) = 0;
  };

  void Enqueue(const std::shared_ptr<Preparation>& preparation) {
    const absl::MutexLock lock(&shared_->mutex);
    new_calls_.push_back(preparation);
    if (preparation->call.node.socket.empty()) {
      shared_->unprepared.push_back(preparation);
      if (shared_->workers < kPreparingThreads &&
          workers_.TrySubmit([shared = shared_] { Prepare(*shared); })) {
        ++shared_->workers;
      }
    } else {
      preparation->done = true;
    }
    WakeThread();
  }

  static void Prepare(Shared& shared) {
    const absl::MutexLock lock(&shared.mutex);
    while (shared.engine != nullptr && !shared.unprepared.empty()) {
      const std::shared_ptr<Preparation> next = std::move(shared.unprepared.front());
      shared.unprepared.pop_front();
      shared.mutex.Unlock();
      next->status = next->Run(shared.seal);
      next->done = true;
      shared.mutex.Lock();
      if (shared.engine != nullptr) shared.engine->WakeThread();
    }
    --shared.workers;
  }

  // The caller must hold the shared mutex.
  void WakeThread() {
    shared_->mutex.AssertHeld();
    if (!std::exchange(is_waking_, true))
      alarm_.Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), this);
  }

  void Run() {
    bool stopping = false;
    while (!stopping || !exchanges_.empty()) {
      void* tag = nullptr;
      bool ok = false;
      const int64_t wait = PollMilliseconds(std::min(next_deadline_ - clock_.Uptime(), 3600.0));
      const gpr_timespec until = gpr_time_from_millis(std::max(wait, int64_t{1}), GPR_TIMESPAN);
      // Deadlines are judged only when nothing waits, so that a busy client blames no node.
      if (queue_.AsyncNext(&tag, &ok, until) == grpc::CompletionQueue::TIMEOUT) {
        ExpireOverdue();
      } else if (tag == this) {
        std::set<size_t> cancelled;
        stopping = !AdoptNewCalls(cancelled);
        for (Exchange& exchange : exchanges_) {
          if (stopping || cancelled.contains(exchange.call().id)) Abandon(exchange);
          if (exchange.stage == Stage::kPreparing && exchange.preparation->done) Dial(exchange);
        }
      } else {
        Advance(*static_cast<Exchange*>(tag), ok);
      }
      if (std::exchange(some_are_over_, false)) {
        exchanges_.remove_if([](const Exchange& each) { return each.stage == Stage::kOver; });
      }
    }
    queue_.Shutdown();
  }

  // Makes an Exchange for each new call, and takes the cancelled ids. Returns false if the engine
  // is stopping.
  bool AdoptNewCalls(std::set<size_t>& cancelled) {
    const absl::MutexLock lock(&shared_->mutex);
    is_waking_ = false;
    cancelled.swap(cancelled_);
    for (std::shared_ptr<Preparation>& preparation : std::exchange(new_calls_, {})) {
      Exchange& exchange = exchanges_.emplace_back();
      exchange.preparation = std::move(preparation);
      SetDeadline(exchange, timeout_seconds_);
    }
    return shared_->engine != nullptr;
  }

  void SetDeadline(Exchange& exchange, double seconds) {
    exchange.deadline = clock_.Uptime() + seconds;
    next_deadline_ = std::min(next_deadline_, exchange.deadline);
  }

  double SecondsToAnswer(const Exchange& exchange) const {
    const bool has_request =
        exchange.stage != Stage::kPreparing && !exchange.preparation->asks_for_certificate();
    return timeout_seconds_ + (has_request ? exchange.call().work_seconds : 0);
  }

  void Dial(Exchange& exchange) {
    const Preparation& preparation = *exchange.preparation;
    last_prepared_ = clock_.Uptime();
    if (!preparation.status.ok()) return Fail(exchange, preparation.status);
    absl::StatusOr<std::shared_ptr<grpc::Channel>> channel = OpenChannel(preparation);
    if (!channel.ok()) return Fail(exchange, channel.status());
    exchange.channel = *std::move(channel);
    if (exchange.over_tcp()) {
      exchange.context.AddMetadata(kCredentialKey, preparation.sealed.credential);
      if (const std::optional<uid_t> user = preparation.on_behalf_of())
        exchange.context.AddMetadata(kOnBehalfKey, absl::StrCat(*user));
    }
    exchange.stream = grpc::GenericStub(exchange.channel)
                          .PrepareCall(&exchange.context, preparation.method(), &queue_);
    exchange.stage = Stage::kStarting;
    SetDeadline(exchange, SecondsToAnswer(exchange));
    exchange.stream->StartCall(&exchange);
  }

  void Advance(Exchange& exchange, bool ok) {
    if (exchange.stage == Stage::kFinishing) {
      if (!exchange.reported) {
        Report(exchange, exchange.lacks_proof && exchange.status.ok()
                             ? Unproved()
                             : ExplainFailure(exchange.status, *exchange.preparation));
      }
      return End(exchange);
    }
    if (ok && exchange.stage == Stage::kStarting) {
      const grpc::Slice request(exchange.preparation->request());
      exchange.stage = Stage::kWriting;
      return exchange.stream->WriteLast(grpc::ByteBuffer(&request, 1), {}, &exchange);
    }
    // A daemon can answer before the write is confirmed, so a failed write is no reason to stop.
    if (exchange.stage == Stage::kWriting) {
      exchange.stage = Stage::kProving;
      return exchange.stream->ReadInitialMetadata(&exchange);
    }
    if (ok && !exchange.reported) {
      if (exchange.stage == Stage::kReading) Receive(exchange);
      if (exchange.stage == Stage::kProving && exchange.over_tcp()) CheckProof(exchange);
    }
    // Until a message is asked for, flow control holds it back at the sender. So a callee without a
    // proof can give a reason for its refusal, but cannot take the caller's memory.
    if (ok && !exchange.lacks_proof) {
      exchange.stage = Stage::kReading;
      return exchange.stream->Read(&exchange.buffer, &exchange);
    }
    exchange.stage = Stage::kFinishing;
    exchange.stream->Finish(&exchange.status, &exchange);
  }

  void CheckProof(Exchange& exchange) {
    const auto& metadata = exchange.context.GetServerInitialMetadata();
    const auto found = metadata.find(kProofKey);
    exchange.lacks_proof = found == metadata.end();
    if (exchange.lacks_proof) return;
    const std::string proof(found->second.data(), found->second.size());
    const Preparation& preparation = *exchange.preparation;
    const absl::Status proved = preparation.asks_for_certificate()
                                    ? RestartOverTls(exchange, proof)
                                    : shared_->seal.CheckProof(proof, preparation.sealed.statement);
    if (!proved.ok()) Fail(exchange, proved);
  }

  absl::Status RestartOverTls(Exchange& exchange, const std::string& proof) {
    const Preparation& first = *exchange.preparation;
    auto second = std::make_shared<Preparation>();
    ASSIGN_OR_RETURN(second->certificate,
                     shared_->seal.CertificateIn(proof, first.sealed.statement));
    second->call = first.call;
    second->address = first.address;
    Abandon(exchange);
    Enqueue(second);
    return absl::OkStatus();
  }

  void Receive(Exchange& exchange) {
    std::string reply = ToString(exchange.buffer);
    const auto& max_silence = exchange.call().max_silence;
    SetDeadline(exchange, max_silence ? max_silence(reply) : timeout_seconds_);
    Report(exchange, std::move(reply));
  }

  void ExpireOverdue() {
    const double now = clock_.Uptime();
    next_deadline_ = now + 3600;
    for (Exchange& exchange : exchanges_) {
      double deadline = exchange.deadline;
      // A call that queues behind others' preparations is late only if those make no progress.
      if (exchange.stage == Stage::kPreparing) {
        deadline = std::max(deadline, last_prepared_ + timeout_seconds_);
      }
      if (deadline > now) {
        next_deadline_ = std::min(next_deadline_, std::max(deadline, now + kDeadlineCheckSeconds));
      } else {
        Fail(exchange, ExplainSilence(exchange));
      }
    }
  }

  absl::Status ExplainSilence(const Exchange& exchange) const {
    if (exchange.lacks_proof) return Unproved();
    const std::string within =
        absl::StrCat(" did not answer within ", SecondsToAnswer(exchange), " s; ");
    if (exchange.stage != Stage::kPreparing) {
      return absl::DeadlineExceededError("the monitoring service jobtopd" + within +
                                         "the node may be down or overloaded, so try again later");
    }
    return absl::DeadlineExceededError(
        (exchange.preparation->resolved ? "the authentication service munged on " + HostName()
                                        : "the name server") +
        within + "try again, and if this goes on, tell the cluster's administrators");
  }

  void Report(Exchange& exchange, absl::StatusOr<std::string> reply) {
    exchange.reported = !reply.ok() || !exchange.call().max_silence;
    const absl::MutexLock lock(&shared_->mutex);
    if (events_.empty()) has_events_.Raise();
    events_.push_back({.id = exchange.call().id, .reply = std::move(reply)});
  }

  void Fail(Exchange& exchange, const absl::Status& failure) {
    if (!exchange.reported) Report(exchange, failure);
    Abandon(exchange);
  }

  void Abandon(Exchange& exchange) {
    exchange.reported = true;
    if (exchange.stream == nullptr) return End(exchange);
    exchange.context.TryCancel();
  }

  void End(Exchange& exchange) {
    exchange.stage = Stage::kOver;
    some_are_over_ = true;
  }

  const std::shared_ptr<Shared> shared_;
  const double timeout_seconds_;
  const Clock& clock_;
  grpc::CompletionQueue queue_;
  grpc::Alarm alarm_;
  WorkerPool workers_{2 * kPreparingThreads};  // A worker that has just left may still count.
  Wakeup has_events_;

  bool is_waking_ ABSL_GUARDED_BY(shared_->mutex) = false;
  std::vector<std::shared_ptr<Preparation>> new_calls_ ABSL_GUARDED_BY(shared_->mutex);
  std::set<size_t> cancelled_ ABSL_GUARDED_BY(shared_->mutex);
  std::vector<Event> events_ ABSL_GUARDED_BY(shared_->mutex);

  // Only the engine's thread uses these.
  std::list<Exchange> exchanges_;
  double next_deadline_ = 0;
  double last_prepared_ = 0;
  bool some_are_over_ = false;

  std::thread thread_;
};

FanOut::FanOut(CallSeal seal, double timeout_seconds, std::optional<NodeAddress> relay,
               const Clock& clock) {
  PrepareGrpc();
  RaiseOpenFileLimit();
  engine_ = std::make_unique<Engine>(std::move(seal), timeout_seconds, clock);
  if (relay) relayed_ = std::make_unique<RelayedCalls>(*std::move(relay), timeout_seconds);
}

FanOut::~FanOut() = default;

void FanOut::Start(Call call) {
  if (relayed_ != nullptr && call.node.socket.empty() && !call.node.is_direct)
    return relayed_->Add(call);
  engine_->Start(std::move(call));
}

void FanOut::Cancel(size_t id) {
  engine_->Cancel(id);
  if (relayed_ != nullptr) relayed_->Cancel(id);
}

int FanOut::fd() const {
  if (relayed_ == nullptr) return engine_->fd();
  for (const size_t id : relayed_->TakeIdleBatches()) engine_->Cancel(id);
  for (Call& batch : relayed_->TakeNewBatches()) engine_->Start(std::move(batch));
  return engine_->fd();
}

std::vector<FanOut::Event> FanOut::TakeEvents() {
  return relayed_ == nullptr ? engine_->TakeEvents() : relayed_->Unpack(engine_->TakeEvents());
}

}  // namespace jobtop

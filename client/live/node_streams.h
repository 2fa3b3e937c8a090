#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "jobtop/v1/node_service.pb.h"
#include "model/node_answers.h"
#include "model/report/live_snapshot.h"
#include "rpc/fan_out.h"

namespace jobtop {

// The calls of FanOut that a live view makes, with the same meanings. Tests supply their own.
class StreamTransport {
 public:
  static std::unique_ptr<StreamTransport> Through(std::unique_ptr<FanOut> fan_out);

  virtual ~StreamTransport() = default;

  virtual void Start(FanOut::Call call) = 0;
  virtual void Cancel(size_t id) = 0;
  virtual int fd() const = 0;
  virtual std::vector<FanOut::Event> TakeEvents() = 0;
};

// Holds the latest answer of each of some nodes, and keeps it fresh through a stream to each node.
// A stream that breaks is opened again, and meanwhile the node's last answer stands for a minute.
// No method blocks. Not thread-safe.
class NodeStreams {
 public:
  // `clock` must outlive the object. A stream counts as broken if its answer is more than
  // `timeout_seconds` late.
  NodeStreams(std::unique_ptr<StreamTransport> transport, double timeout_seconds,
              const Clock& clock);

  // Opens a stream with each request to the node at the same index, and closes all others. A stream
  // whose request is unchanged stays open. Every node that remains keeps its last answer.
  void Open(const std::vector<NodeAddress>& nodes,
            const std::vector<v1::WatchPartsRequest>& requests);

  // Closes every stream until the next call of Open().
  void CloseAll();

  // Reads the answers that have come, and reopens broken streams. Call it when fd() is readable,
  // and at due_uptime().
  void Poll();
  int fd() const;
  double due_uptime() const;

  // A round is the answers that make up one frame. It is complete when every node that is not
  // failing has answered since BeginRound() was last called.
  void BeginRound();
  bool round_is_complete() const;

  // Returns when this round's first answer or new failure came, or nothing if none has come.
  std::optional<double> first_update_uptime() const { return first_update_uptime_; }

  // Whether every node has answered or failed at least once.
  bool all_heard() const;

  // The longest time between two answers of a healthy node.
  double answer_seconds() const { return answer_seconds_; }

  const std::vector<NodeAnswer>& answers() const { return answers_; }

  // The nodes that are failing or have yet to answer, by name.
  std::map<std::string, SilentNode> Silences() const;

 private:
  // The state of the stream to one node.
  struct Link {
    NodeAddress node;
    std::string request;
    double period_seconds = 0;
    std::optional<size_t> call;  // Empty while the stream is closed.
    std::optional<double> answer_uptime;
    std::optional<double> reopen_uptime;
    absl::Status failure;  // The node's next answer makes this OK again.
    bool heard_in_round = false;
  };

  void OpenLink(Link& link, size_t index);
  void CloseLink(Link& link);
  void HandleEvent(const FanOut::Event& event, Link& link, NodeAnswer& answer);

  const std::unique_ptr<StreamTransport> transport_;
  const double timeout_seconds_;
  const Clock& clock_;
  std::vector<Link> links_;
  std::vector<NodeAnswer> answers_;  // There is one for each link.
  std::map<size_t, size_t> link_of_call_;
  size_t calls_ = 0;
  std::optional<double> first_update_uptime_;
  double answer_seconds_ = 1;
  std::optional<double> batch_uptime_;  // Until then, answers are left to pile up.
};

}  // namespace jobtop

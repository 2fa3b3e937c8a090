#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "gather/tree/node_state.h"
#include "gather/tree/open_calls.h"

namespace jobtop {

// Calls some nodes directly, and holds the latest answer of each. A stream that breaks is opened
// again, and meanwhile the node's last answer stands for a minute. No method blocks. Not
// thread-safe.
class DirectNodes {
 public:
  // `calls` and `clock` must outlive the object. A stream counts as broken if its answer is more
  // than `timeout_seconds` late. A daemon gives the user for whom it calls.
  DirectNodes(OpenCalls& calls, double timeout_seconds, std::optional<uid_t> user,
              const Clock& clock)
      : calls_(calls), timeout_seconds_(timeout_seconds), user_(user), clock_(clock) {}

  // Puts each question to the node at the same index, and ends all other calls. A node is not asked
  // again if its question is unchanged. Every node that remains keeps its last answer.
  void Open(const std::vector<NodeAddress>& nodes, const std::vector<v1::NodeQuestion>& questions);

  // Ends every call until the next call of Open().
  void CloseAll();

  // Reopens broken streams. Call it at due_uptime().
  void Poll();
  double due_uptime() const;

  // These mean what they do in NodeTree.
  void BeginRound();
  bool round_is_complete() const;
  std::optional<double> first_update_uptime() const { return first_update_uptime_; }
  bool all_heard() const;
  double answer_seconds() const { return answer_seconds_; }

  const std::vector<NodeAnswer>& answers() const { return answers_; }
  // Afterwards, only StateOf() may be called.
  std::vector<NodeAnswer> TakeAnswers() { return std::move(answers_); }
  NodeState StateOf(size_t index) const;

 private:
  // The state of the calls to one node.
  struct Link {
    FanOut::Call call;
    double period_seconds = 0;
    std::optional<size_t> open_id;  // Empty unless a call is in progress.
    std::optional<double> answer_uptime;
    std::optional<double> reopen_uptime;
    absl::Status failure;
    uint64_t next_before_sequence = 0;
    bool heard_in_round = false;

    bool is_stream() const { return call.max_silence != nullptr; }
    bool is_heard() const { return answer_uptime || !failure.ok(); }
  };

  FanOut::Call CallFor(const NodeAddress& node, const v1::NodeQuestion& question) const;
  void OpenLink(size_t index);
  void CloseLink(Link& link);
  void HandleEvent(const FanOut::Event& event);

  OpenCalls& calls_;
  const double timeout_seconds_;
  const std::optional<uid_t> user_;
  const Clock& clock_;
  std::vector<Link> links_;
  std::vector<NodeAnswer> answers_;  // There is one for each link.
  std::map<size_t, size_t> link_of_call_;
  std::optional<double> first_update_uptime_;
  double answer_seconds_ = 1;
};

}  // namespace jobtop

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/clock.h"
#include "gather/tree/branch.h"
#include "gather/tree/direct_nodes.h"

namespace jobtop {

// How long a round waits for the other nodes after the first has answered. Nodes tick at the same
// instant, so their answers come close together.
inline constexpr double kStragglerSeconds = 0.3;

// Holds the latest answer of each of some nodes. A few nodes are called directly. More are split
// into branches, each of which one of its own nodes gathers with a NodeTree of its own. The nodes
// of a branch that nobody will gather are called directly too. No method but Await() blocks. Not
// thread-safe.
class NodeTree {
 public:
  // What a tree needs from outside.
  struct Sources {
    std::unique_ptr<CallTransport> transport;
    CallAllowance allowance;
    double timeout_seconds = 0;    // How long a node may take to answer.
    uint16_t port = 0;             // Daemons call each other only on this port.
    const Clock* clock = nullptr;  // The clock must outlive the tree.
  };

  // A tree that `reports_upwards` is read with Merge(), and leaves answers that are too large to
  // the tree above it. Any other tree is read with answers(), and then calls their nodes itself.
  NodeTree(Sources sources, const TreePlace& place, bool reports_upwards = false);

  // Asks the request's nodes, and ends all other calls. A node is not asked again if its question
  // is unchanged, and last answers stand until there are new ones.
  void Open(TreeRequest request);

  // Ends every call until the next call of Open().
  void CloseAll();

  // Reads the answers that have come, and replaces calls that have failed. Call it when fd() is
  // readable, and at due_uptime().
  void Poll();
  int fd() const { return calls_.fd(); }
  double due_uptime() const;

  // Polls until all_heard() holds.
  void Await();

  // Whether every node has answered or failed at least once.
  bool all_heard() const;

  // A round is the answers that make up one frame. It is complete when every node that is not
  // failing has answered since BeginRound() was last called.
  void BeginRound();
  bool round_is_complete() const;

  // Returns when this round's first answer or new failure came, or nothing if none has come.
  std::optional<double> first_update_uptime() const;

  // The longest time between two answers of a healthy node.
  double answer_seconds() const;

  // One answer and one state for each node, in order. Afterwards, TakeAnswers() allows only
  // States().
  const std::vector<NodeAnswer>& answers();
  std::vector<NodeAnswer> TakeAnswers();
  std::vector<NodeState> States() const;

  // Whether the answers are known to take more than the place's max_bytes, or more calls than
  // the allowance admits.
  bool is_too_large() const;

  // The response that passes the latest answers on to the tree above.
  v1::GatherResponse Merge() const;

  const TreeRequest& request() const { return request_; }

 private:
  // Some neighbouring nodes of the request, which are either a branch or all called directly.
  struct Stretch {
    size_t first = 0;
    size_t end = 0;
    std::unique_ptr<Branch> branch;
    // Direct streams give way to a branch again, once that has answered for all their nodes.
    std::unique_ptr<Branch> next_branch;
    double retry_uptime = INFINITY;
    double retry_seconds = 30;
  };

  bool MayDelegate() const;
  void Split();
  std::unique_ptr<Branch> NewBranch();
  // Returns whether the stretch has changed between being a branch and being called directly.
  bool PollStretch(Stretch& stretch);
  void OpenDirectNodes();
  bool has_branches() const;

  // Gives a node that has yet to answer its failure, once the deadline has passed.
  NodeState WithDeadline(NodeState state) const;
  const v1::NodeReply& ReplyOf(const Stretch& stretch, size_t node) const;

  const Clock& clock_;
  const TreePlace place_;
  const bool reports_upwards_;
  const double timeout_seconds_;
  const uint16_t port_;
  OpenCalls calls_;
  DirectNodes direct_;
  TreeRequest request_;
  std::vector<Stretch> stretches_;
  bool is_open_ = false;
  bool is_past_deadline_ = false;
  std::vector<NodeAnswer> answers_;  // Used only while there are branches.
};

}  // namespace jobtop

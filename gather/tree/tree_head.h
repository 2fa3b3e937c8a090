#pragma once

#include <optional>

#include "gather/tree/node_tree.h"

namespace jobtop {

// Gathers a branch for the caller above, and decides when that caller gets a response. No method
// blocks. Not thread-safe.
class TreeHead {
 public:
  TreeHead(NodeTree::Sources sources, const TreePlace& place, TreeRequest request);

  // Returns a response if one is due. Call it when fd() is readable, and at due_uptime().
  std::optional<v1::GatherResponse> Poll();
  int fd() const { return tree_.fd(); }
  double due_uptime() const;

  // Whether the last response has been returned.
  bool is_done() const { return is_done_; }

 private:
  double NextResponseUptime() const;

  const Clock& clock_;
  NodeTree tree_;
  const double opened_uptime_;
  std::optional<double> response_uptime_;
  bool has_sent_all_nodes_ = false;
  bool is_done_ = false;
};

}  // namespace jobtop

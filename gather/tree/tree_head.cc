#include "gather/tree/tree_head.h"

#include <algorithm>
#include <cmath>

#include "gather/tree/tree_shape.h"

namespace jobtop {

TreeHead::TreeHead(NodeTree::Sources sources, const TreePlace& place, TreeRequest request)
    : clock_(*sources.clock),
      tree_(std::move(sources), place, /*reports_upwards=*/true),
      opened_uptime_(clock_.Uptime()) {
  tree_.Open(std::move(request));
}

double TreeHead::NextResponseUptime() const {
  const v1::GatherRequest& request = tree_.request().gather;
  if (is_done_) return INFINITY;
  if (tree_.is_too_large() || (!has_sent_all_nodes_ && tree_.all_heard())) return 0;
  if (!IsWatch(request)) return INFINITY;
  // Each level waits for longer than the one below, which may itself be waiting for a straggler.
  const double patience =
      kStragglerSeconds * static_cast<double>(CountLevels(request.nodes_size()));
  if (!has_sent_all_nodes_)
    return request.eager() && !response_uptime_ ? opened_uptime_ + patience : INFINITY;
  const double last = response_uptime_.value_or(0);
  const std::optional<double> update = tree_.first_update_uptime();
  if (!update) return last + tree_.answer_seconds() + patience;
  // Nodes that are out of step must not multiply the responses, each of which holds every node.
  const double soonest =
      last + std::max(request.questions(0).watch_parts().period_seconds() / 2, kStragglerSeconds);
  return std::max(soonest, tree_.round_is_complete() ? 0 : *update + patience);
}

double TreeHead::due_uptime() const { return std::min(tree_.due_uptime(), NextResponseUptime()); }

std::optional<v1::GatherResponse> TreeHead::Poll() {
  tree_.Poll();
  if (clock_.Uptime() < NextResponseUptime()) return std::nullopt;
  v1::GatherResponse response = tree_.Merge();
  tree_.BeginRound();
  response_uptime_ = clock_.Uptime();
  has_sent_all_nodes_ = has_sent_all_nodes_ || tree_.all_heard();
  is_done_ = response.too_large() || !IsWatch(tree_.request().gather);
  return response;
}

}  // namespace jobtop

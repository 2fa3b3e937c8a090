#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gather/cluster.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// The latest answer of each of some nodes, kept up by a stream to each. A stream that breaks is
// dialled again, and its last answer stands for a minute. No call blocks.
class NodeStreams {
 public:
  explicit NodeStreams(const Cluster& cluster);

  // Keeps the streams whose request is unchanged, and the last answers of all nodes that remain.
  void Follow(const std::vector<NodeAddress>& nodes,
              const std::vector<v1::WatchPartsRequest>& requests);

  // Ends every stream until the next Follow.
  void HangUp();

  // Call it when fd() is readable, and at due_uptime().
  void Attend();
  int fd() const;
  double due_uptime() const;

  // A round of news is complete when every node that can has answered since the last BeginRound.
  void BeginRound();
  bool round_is_complete() const;
  std::optional<double> first_news_uptime() const { return first_news_uptime_; }

  // Whether every node has answered or failed at least once.
  bool all_heard() const;

  // The longest time between two answers of a healthy node.
  double answer_seconds() const { return answer_seconds_; }

  const std::vector<NodeAnswer>& answers() const { return answers_; }
  std::map<std::string, Silence> Silences() const;

 private:
  struct Link {
    NodeAddress node;
    std::string request;
    double period_seconds = 0;
    std::optional<size_t> call;  // Empty while there is no stream.
    std::optional<double> answer_uptime;
    std::optional<double> redial_uptime;
    absl::Status failure;  // OK again from its next answer.
    bool heard_in_round = false;
  };

  void Dial(Link& link, size_t index);
  void HangUp(Link& link);
  void Take(const FanOut::Event& event, Link& link, NodeAnswer& answer);

  const std::unique_ptr<FanOut> fan_out_;
  const double timeout_seconds_;
  std::vector<Link> links_;
  std::vector<NodeAnswer> answers_;  // One for each link.
  std::map<size_t, size_t> link_of_call_;
  size_t calls_ = 0;
  std::optional<double> first_news_uptime_;
  double answer_seconds_ = 1;
  std::optional<double> rest_uptime_;  // Until then, answers are left to pile up.
};

}  // namespace jobtop

#pragma once

#include <sys/types.h>

#include <cmath>
#include <optional>
#include <set>

#include "common/clock.h"
#include "gather/tree/open_calls.h"
#include "gather/tree/questions.h"

namespace jobtop {

// How often a head shows that it is alive, before its first answer and after it.
inline constexpr double kSecondsBetweenFirstSigns = 0.4;
inline constexpr double kSecondsBetweenLaterSigns = 1;

// The FanOut::Call::max_silence for a call of Gather or GatherBranch.
std::function<double(const std::string&)> SilenceOfHead(double timeout_seconds);

// Where in a tree of calls a program stands.
struct TreePlace {
  // Set for a daemon, which calls for this user. A daemon must have checked that it may call the
  // nodes, or have that on the word of the daemon above it.
  std::optional<uid_t> user;
  uint32_t depth = 0;  // 0 for a user's command, 1 for the daemon that it calls, and so on.
  // The most that the answers may take. A daemon's message must fit in 64 MiB.
  size_t max_bytes = size_t{32} << 20U;
  double deadline_uptime = INFINITY;  // When nodes that have not answered GetParts are given up.
};

// These two read what a Branch sends to its head, which gets the request at `uptime`, and calls
// other daemons on `port`. The request must have a host for each node.
TreePlace PlaceOfBranch(const v1::GatherBranchRequest& request, double uptime);
TreeRequest RequestOfBranch(const v1::GatherBranchRequest& request, uint16_t port);

// Has one of some nodes, the head, gather the answers of them all. If the head fails, or is silent
// for a moment, another node is asked as well, and the first to speak becomes the head. No method
// blocks. Not thread-safe.
class Branch {
 public:
  enum class Outcome {
    kWorking,
    kNoHead,    // No node that was asked could gather the branch.
    kTooLarge,  // The answers take more bytes or calls than the head may spend.
  };

  // `calls` and `clock` must outlive the branch. `place` is the caller's, with the branch's share
  // of max_bytes.
  Branch(OpenCalls& calls, const TreePlace& place, double timeout_seconds, const Clock& clock)
      : calls_(calls), place_(place), timeout_seconds_(timeout_seconds), clock_(clock) {}
  ~Branch() { Close(); }
  Branch(const Branch&) = delete;
  Branch& operator=(const Branch&) = delete;

  // Starts to gather, unless the branch is at work on the same request, or has given up. Every call
  // must name the same nodes, whose last answers stand until there are new ones.
  void Open(TreeRequest request);
  void Close();

  // Asks another node if the head is overdue. Call it at due_uptime().
  void Poll();
  double due_uptime() const { return overdue_uptime_; }

  Outcome outcome() const { return outcome_; }

  // The head's last response. It has a reply for each node, or none before the first.
  const v1::GatherResponse& latest() const { return latest_; }
  bool all_heard() const { return all_heard_; }

  // When the first response since BeginRound() came, if one has.
  void BeginRound() { update_uptime_.reset(); }
  std::optional<double> update_uptime() const { return update_uptime_; }

 private:
  FanOut::Call CallTo(const NodeAddress& head) const;
  void AskNextHead();
  void HandleEvent(const FanOut::Event& event);
  void HandleAnswer(v1::GatherResponse response);
  void CloseOldCall();
  void GiveUp(Outcome outcome);

  OpenCalls& calls_;
  const TreePlace place_;
  const double timeout_seconds_;
  const Clock& clock_;
  TreeRequest request_;
  std::string serialized_request_;

  std::set<size_t> open_ids_;
  std::optional<size_t>
      old_id_;              // The call with the previous request, until the new one is answered.
  size_t heads_asked_ = 0;  // Since a head last proved that it lasts.
  double asked_uptime_ = 0;
  double overdue_uptime_ = INFINITY;
  bool head_has_answered_ = false;
  Outcome outcome_ = Outcome::kWorking;

  v1::GatherResponse latest_;
  bool all_heard_ = false;
  std::optional<double> update_uptime_;
};

}  // namespace jobtop

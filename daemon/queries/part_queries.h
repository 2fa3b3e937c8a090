#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/queries/access.h"
#include "daemon/queries/call_budget.h"
#include "daemon/queries/file_lister.h"
#include "daemon/queries/stack_queries.h"
#include "daemon/records/history.h"
#include "daemon/records/live_parts.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// Answers the calls of NodeService about parts, for a caller who has been authenticated.
// Thread-safe.
class PartQueries {
 public:
  // The stream of a Watch call.
  struct Watcher {
    std::function<bool(const v1::WatchPartsResponse&)>
        send;  // Returns false once the caller has gone.
    std::function<bool()> cancelled;
  };

  // `live_parts`, `history`, `access` and `budget` must outlive this object.
  PartQueries(LiveParts& live_parts, History& history, Access& access, CallBudget& budget,
              std::string node_name)
      : live_parts_(live_parts),
        history_(history),
        access_(access),
        budget_(budget),
        node_name_(std::move(node_name)) {}

  // Lets queries ask for open files, which are read from `proc`. Call it before any call is served.
  void ListFilesFrom(std::shared_ptr<const ProcFs> proc) { files_.emplace(std::move(proc)); }

  absl::StatusOr<v1::ListPartsResponse> List(uid_t caller, const v1::ListPartsRequest& request);
  absl::StatusOr<v1::GetPartsResponse> Get(uid_t caller, const v1::GetPartsRequest& request);

  // Sends a report for each period. Returns when the caller goes, or LiveParts closes. While the
  // caller is over budget, reports come less often.
  absl::Status Watch(uid_t caller, const v1::WatchPartsRequest& request, const Watcher& watcher);

 private:
  // What one answer of a stream holds.
  absl::StatusOr<v1::NodeReport> WatchedReport(uid_t caller, const v1::WatchPartsRequest& request,
                                               bool with_timelines);
  absl::StatusOr<v1::NodeReport> Overview(uid_t caller, const v1::JobSelector& selector);

  // Sets `parts` to the latest parts that `filter` admits, in order of their sequence numbers,
  // until those that `counts` accepts fill a page. Returns the number before which the following
  // page starts, or 0 if there is none.
  uint64_t FindPage(PartFilter filter, size_t page_bytes,
                    const std::function<bool(const v1::Part&)>& counts, v1::NodeInfo& info,
                    std::vector<SharedPart>& parts);

  // Adds to a report what the request asks for besides the parts, and removes what it does not.
  void FinishReport(uid_t caller, const v1::GetPartsRequest& request, v1::NodeReport& report);
  void AddUntracked(const v1::JobSelector& selector, v1::NodeReport& report);
  void AddFacts(const v1::Part& part, v1::NodeReport& report);

  // Waits for `ticks` ticks, or for a part of `report` to close. Returns a status only if the
  // stream must end.
  std::optional<absl::Status> AwaitNextAnswer(LiveParts::Progress sent, uint64_t ticks,
                                              const v1::NodeReport& report,
                                              const Watcher& watcher) const;

  // Returns the parts that `filter` admits, in order of their sequence numbers.
  std::vector<SharedPart> Find(const PartFilter& filter, bool include_closed, v1::NodeInfo& info);

  LiveParts& live_parts_;
  History& history_;
  Access& access_;
  CallBudget& budget_;
  const std::string node_name_;
  StackQueries stacks_{live_parts_};
  std::optional<FileLister> files_;
};

}  // namespace jobtop

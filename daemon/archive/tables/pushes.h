// Stores what nodes push.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/archive/tables/record_rows.h"
#include "jobtop/v1/archive_service.pb.h"

namespace jobtop {

// A push with its records packed, ready for the transaction.
struct PackedPush {
  // Returns InvalidArgument for a push that no database could store. `request` must outlive the
  // result.
  static absl::StatusOr<PackedPush> Of(const v1::PushRequest& request, double now);

  const v1::PushRequest* request = nullptr;
  std::vector<PartRow> parts;
  std::vector<FactsRow> final_facts;  // The facts that say how their job ended.

  // Set by StorePushes to the bookmark from which the node is to go on, or to why it is refused.
  absl::StatusOr<std::string> bookmark = absl::UnknownError("the push has not been stored");
};

// Stores several pushes with a few statements for all. `configured_cluster` is archive.cluster.
absl::Status StorePushes(Database& database, const std::vector<PackedPush*>& pushes,
                         const std::string& configured_cluster, double now);

}  // namespace jobtop

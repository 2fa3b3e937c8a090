#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "common/config.h"
#include "common/current.h"
#include "daemon/alerts/alert_context.h"
#include "daemon/archive/archive_queries.h"
#include "daemon/archive/archive_writer.h"
#include "daemon/archive/engines/engine.h"
#include "daemon/archive/maintainer.h"
#include "daemon/archive/tables/clusters.h"
#include "daemon/queries/access.h"
#include "jobtop/v1/archive_service.pb.h"

namespace jobtop {

// The finished jobs of one or more clusters. It answers the calls of ArchiveService for callers who
// have been authenticated. Thread-safe.
class Archive {
 public:
  // Fails if the database cannot be used, and leaves it as it is. A PostgreSQL server that is down
  // is no such failure: the archive keeps trying. `access` and `clock` must outlive the archive.
  static absl::StatusOr<std::unique_ptr<Archive>> Open(const Config& config, Access& access,
                                                       Clock& clock);
  Archive(const Config& config, std::unique_ptr<Engine> engine,
          std::unique_ptr<ArchiveWriter> writer, Access& access, Clock& clock);

  std::string name() const { return engine_->name(); }

  absl::StatusOr<v1::PushResponse> Push(uid_t caller, const v1::PushRequest& request);
  ArchiveQueries& queries() { return queries_; }

  absl::StatusOr<v1::ChooseMailResponse> ChooseMail(uid_t caller,
                                                    const v1::ChooseMailRequest& request);

  // The result must not outlive the archive.
  AlertContext ContextForAlerts();

  void Configure(const Config& config);

  // Why the archive cannot take records, or cannot look after them. It does not wait for the
  // database.
  absl::Status CheckHealth() const;

  // Adds the archive's findings for the doctor.
  void Diagnose(std::vector<v1::Diagnosis>& found);

  // These three serve FactsFiller. PickUnsettled does what PickDueRuns does, and AddFacts stores
  // what the scheduler then said.
  absl::StatusOr<Clusters> ListClusters();
  absl::StatusOr<std::vector<v1::Facts>> PickUnsettled(ClusterId cluster, size_t most,
                                                       double interval_seconds);
  absl::Status AddFacts(ClusterId cluster, const std::vector<v1::Facts>& found);

 private:
  Access& access_;
  Clock& clock_;
  Current<const Config> config_;
  const std::unique_ptr<Engine> engine_;
  const std::unique_ptr<ArchiveWriter> writer_;
  Maintainer maintainer_;
  ArchiveQueries queries_;
  ReaderPool alert_readers_{*engine_, 6};
};

}  // namespace jobtop

#include "daemon/archive/archive.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "common/text.h"
#include "daemon/archive/archive_checks.h"
#include "daemon/archive/tables/deliveries.h"
#include "daemon/archive/tables/record_rows.h"
#include "daemon/archive/tables/unsettled_runs.h"

namespace jobtop {
namespace {

constexpr const char* kFillingTask = "store how jobs ended";

}  // namespace

absl::StatusOr<std::unique_ptr<Archive>> Archive::Open(const Config& config, Access& access,
                                                       Clock& clock) {
  RETURN_IF_ERROR(CheckArchiveAddresses(config.archive));
  ASSIGN_OR_RETURN(std::unique_ptr<Engine> engine, config.archive.database.empty()
                                                       ? SqliteEngine(config.archive.directory)
                                                       : PostgresEngine(config.archive));
  auto writer = std::make_unique<ArchiveWriter>(*engine, clock);
  RETURN_IF_ERROR(writer->Open());
  std::vector<v1::Diagnosis> found = {DiagnoseHealth(writer->status(), engine->name())};
  engine->Diagnose(found);
  for (const v1::Diagnosis& each : found) {
    if (!each.fix().empty()) spdlog::warn("{}", EscapeForTerminal(each.found()));
  }
  return std::make_unique<Archive>(config, std::move(engine), std::move(writer), access, clock);
}

Archive::Archive(const Config& config, std::unique_ptr<Engine> engine,
                 std::unique_ptr<ArchiveWriter> writer, Access& access, Clock& clock)
    : access_(access),
      clock_(clock),
      config_(std::make_shared<const Config>(config)),
      engine_(std::move(engine)),
      writer_(std::move(writer)),
      maintainer_(*writer_, config_, clock),
      queries_(*engine_, *writer_, maintainer_, access, clock) {}

void Archive::Configure(const Config& config) {
  config_.Set(std::make_shared<const Config>(config));
}

absl::StatusOr<v1::PushResponse> Archive::Push(uid_t caller, const v1::PushRequest& request) {
  if (!access_.IsDaemon(caller))
    return absl::PermissionDeniedError("only jobtopd may add to the archive");
  ASSIGN_OR_RETURN(PackedPush push, PackedPush::Of(request, clock_.Now().wall));
  absl::StatusOr<std::string> bookmark =
      writer_->Store(std::move(push), config_.get()->archive.cluster);
  RETURN_IF_ERROR(ForCaller(bookmark.status()));
  v1::PushResponse response;
  response.set_bookmark(*std::move(bookmark));
  return response;
}

absl::StatusOr<v1::ChooseMailResponse> Archive::ChooseMail(uid_t caller,
                                                           const v1::ChooseMailRequest& request) {
  Clusters clusters;
  RETURN_IF_ERROR(ForCaller(alert_readers_.Read([&clusters](Database& database) {
    ASSIGN_OR_RETURN(clusters, ReadClusters(database));
    return absl::OkStatus();
  })));
  ASSIGN_OR_RETURN(const ClusterId cluster, ChooseCluster(clusters, request.cluster()));
  if (cluster == kNoCluster)
    return absl::UnavailableError("no node has called the archive yet; try again later");
  std::set<uid_t> refusals;
  const auto choose = [&](Database& database) {
    if (request.has_wants_mail())
      RETURN_IF_ERROR(SetRefusesMail(database, cluster, caller, !request.wants_mail()));
    ASSIGN_OR_RETURN(refusals, ReadMailRefusals(database, cluster));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForCaller(request.has_wants_mail()
                                ? writer_->Transact("store a choice about mail", choose)
                                : alert_readers_.Read(choose)));
  v1::ChooseMailResponse response;
  response.set_wants_mail(!refusals.contains(caller));
  response.set_site_sends_mail(config_.get()->alerts.mail && !config_.get()->alerts.dry_run);
  if (access_.SeesAll(caller))
    response.mutable_refusing_uids()->Add(refusals.begin(), refusals.end());
  return response;
}

AlertContext Archive::ContextForAlerts() {
  using Work = AlertContext::Work;
  return {.read = [this](const Work& work) { return alert_readers_.Read(work); },
          .write = [this](const Work& work) { return writer_->Transact("store alerts", work); },
          .config = [this] { return config_.get(); },
          .clock = &clock_};
}

absl::Status Archive::CheckHealth() const { return writer_->status(); }

void Archive::Diagnose(std::vector<v1::Diagnosis>& found) {
  const absl::Status health = CheckHealth();
  found.push_back(DiagnoseHealth(health, name()));
  engine_->Diagnose(found);
  found.push_back(DiagnoseAge(config_.get()->archive.max_age, maintainer_.expiry_lag_seconds()));
  // A database that is down would keep the doctor waiting for what it knows already.
  if (!health.ok()) return;
  for (const std::string& cluster :
       queries_.ListDesertedClusters().value_or(std::vector<std::string>()))
    found.push_back(DiagnoseDesertedCluster(cluster));
  if (const auto shortfalls = queries_.FindShortfalls({}); shortfalls.ok())
    DiagnoseShortfalls(*shortfalls, found);
  else
    found.push_back(DiagnoseHealth(
        absl::UnavailableError("cannot be read: " + CauseOf(shortfalls.status())), name()));
}

absl::StatusOr<Clusters> Archive::ListClusters() {
  Clusters clusters;
  const auto read = [&clusters](Database& database) {
    ASSIGN_OR_RETURN(clusters, ReadClusters(database));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(writer_->Transact(kFillingTask, read));
  return clusters;
}

absl::StatusOr<std::vector<v1::Facts>> Archive::PickUnsettled(ClusterId cluster, size_t most,
                                                              double interval_seconds) {
  std::vector<v1::Facts> runs;
  const auto pick = [&](Database& database) {
    ASSIGN_OR_RETURN(runs,
                     PickDueRuns(database, cluster, most, interval_seconds, clock_.Now().wall));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(writer_->Transact(kFillingTask, pick));
  return runs;
}

absl::Status Archive::AddFacts(ClusterId cluster, const std::vector<v1::Facts>& found) {
  return writer_->Transact(kFillingTask, [&](Database& database) {
    std::set<std::string> job_ids;
    for (const v1::Facts& facts : found) {
      RETURN_IF_ERROR(MergeIntoFacts(database, cluster, facts, Prevailing::kStoredFacts));
      job_ids.insert(facts.job_id());
    }
    return MarkChanged(database, cluster, job_ids, clock_.Now().wall);
  });
}

}  // namespace jobtop

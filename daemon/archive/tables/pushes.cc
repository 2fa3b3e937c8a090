#include "daemon/archive/tables/pushes.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "daemon/archive/tables/clusters.h"
#include "daemon/archive/tables/periods.h"
#include "daemon/archive/tables/watched_jobs.h"
#include "daemon/records/packing.h"
#include "model/events.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

constexpr size_t kMostKeyBytes = 512;

// The table `nodes`, as far as it concerns the nodes that push.
class Bookmarks {
 public:
  explicit Bookmarks(Database& database) : database_(database) {}

  absl::Status Load(const std::vector<PackedPush*>& pushes) {
    std::set<std::string> names;
    for (const PackedPush* push : pushes)
      names.insert({push->request->node().name(), ShortName(push->request->node().name())});
    return database_.RunForKeys(
        "SELECT name, store, cluster, bookmark FROM nodes WHERE name IN ({})", {}, names,
        [this](const Database::Row& row) {
          stores_[{row.Text(0), row.Text(1)}] = {.cluster = row.Integer(2),
                                                 .bookmark = row.Text(3)};
        });
  }

  // The cluster to which the node has pushed before, unless that is in doubt.
  std::optional<ClusterId> LastCluster(const v1::PushRequest& push,
                                       const Clusters& clusters) const {
    std::set<ClusterId> found;
    for (const auto& [name, cluster] : clusters) {
      if (const auto store = Find(push, cluster); store != stores_.end())
        found.insert(store->second.cluster);
    }
    return found.size() == 1 ? std::optional(*found.begin()) : std::nullopt;
  }

  // Moves the node's bookmark if the push begins at it, and returns whether it did. A node that has
  // moved to another cluster keeps its bookmark, so that its earlier jobs stay where they ran.
  bool Advance(PackedPush& packed, ClusterId cluster) {
    const v1::PushRequest& push = *packed.request;
    const Key key(push.node().name(),
                  push.store_id().empty() ? absl::StrCat(cluster) : push.store_id());
    Store store;
    if (const auto found = Find(push, cluster); found != stores_.end()) {
      store = found->second;
      if (found->first != key) replaced_.push_back(stores_.extract(found).key());
    }
    const bool is_next = store.bookmark == push.previous_bookmark();
    stores_[key] = {.cluster = cluster,
                    .bookmark = is_next ? push.bookmark() : store.bookmark,
                    .has_pushed = true};
    packed.bookmark = stores_[key].bookmark;
    return is_next;
  }

  absl::Status Write(double now) {
    for (const auto& [name, store] : replaced_)
      RETURN_IF_ERROR(
          database_.Run("DELETE FROM nodes WHERE name = ?1 AND store = ?2", {name, store}));
    std::vector<Database::Values> rows;
    for (const auto& [key, store] : stores_) {
      if (store.has_pushed)
        rows.push_back({key.first, key.second, store.cluster, store.bookmark, now});
    }
    return database_.RunOver(
        "INSERT INTO nodes VALUES {} ON CONFLICT (name, store) DO UPDATE SET cluster = "
        "excluded.cluster, bookmark = excluded.bookmark, push_time = excluded.push_time",
        rows);
  }

 private:
  using Key = std::pair<std::string, std::string>;  // The node's name, and its store.
  struct Store {
    ClusterId cluster = kNoCluster;
    std::string bookmark;
    bool has_pushed = false;
  };

  // A store that is new by its id takes over the row that its node had without an id. The node
  // ignores the bookmark if it is from another store.
  std::map<Key, Store>::const_iterator Find(const v1::PushRequest& push, ClusterId cluster) const {
    const std::string& name = push.node().name();
    for (const Key& key : {Key(name, push.store_id()), Key(name, absl::StrCat(cluster)),
                           Key(ShortName(name), absl::StrCat(cluster))}) {
      if (const auto found = stores_.find(key); found != stores_.end()) return found;
    }
    return stores_.end();
  }

  Database& database_;
  std::map<Key, Store> stores_;
  std::vector<Key> replaced_;
};

// What the pushes of one cluster bring.
struct Arrivals {
  std::vector<const PackedPush*> pushes;
  std::vector<const v1::NodeInfo*> nodes_with_periods;
};

// A checkpoint changes no finished run, unless its job has been taken for finished. Joining a
// running job's parts at every checkpoint would be costly for a job on thousands of nodes.
absl::Status AddJobsOfCheckpoints(Database& database, ClusterId cluster,
                                  const std::vector<const PartRow*>& parts,
                                  std::set<std::string>& changed) {
  std::map<std::string, double> start_of_job;
  std::set<std::string> job_ids;
  for (const PartRow* part : parts) {
    if (part->is_final || changed.contains(part->job_id)) continue;
    double& start = start_of_job.try_emplace(part->job_id, part->start_time).first->second;
    start = std::min(start, part->start_time);
    job_ids.insert(part->job_id);
  }
  return database.RunForKeys(
      "SELECT job_id, end_time FROM runs WHERE +cluster = ?1 AND job_id IN ({})", {cluster},
      job_ids, [&](const Database::Row& row) {
        if (row.Real(1) >= start_of_job[row.Text(0)]) changed.insert(row.Text(0));
      });
}

absl::Status WriteLosses(Database& database, ClusterId cluster, const Arrivals& arrivals) {
  std::map<std::pair<absl::string_view, uint64_t>, Database::Values> latest;
  for (const PackedPush* packed : arrivals.pushes) {
    const v1::PushRequest& push = *packed->request;
    const std::string& store = push.store_id().empty() ? push.node().name() : push.store_id();
    for (const v1::Loss& loss : push.losses()) {
      latest[{store, loss.id()}] = {store,
                                    loss.id(),
                                    cluster,
                                    push.node().name(),
                                    loss.parts(),
                                    loss.first_end_time(),
                                    loss.last_end_time()};
    }
  }
  std::vector<Database::Values> rows;
  rows.reserve(latest.size());
  for (auto& [key, row] : latest) rows.push_back(std::move(row));
  return database.RunOver(absl::StrCat("INSERT INTO losses VALUES {} ", kOnLossesConflict), rows);
}

// A job whose events were not news is watched all the same, in case alerts were off when they were.
absl::Status WatchJobsWithEvents(Database& database, ClusterId cluster, const Arrivals& arrivals,
                                 double now) {
  std::set<std::string> with_news;
  std::set<std::string> others;
  for (const PackedPush* push : arrivals.pushes) {
    const auto& told = push->request->job_ids_with_news();
    for (const v1::Part& part : push->request->parts()) {
      if (!(NewsTimeOf(part) > 0) && !MayHideKill(part)) continue;
      const bool is_news = part.closed() || std::ranges::count(told, part.job_id()) > 0;
      (is_news ? with_news : others).insert(part.job_id());
    }
  }
  return WatchJobs(database, cluster, with_news, others, now);
}

absl::Status StoreArrivals(Database& database, ClusterId cluster, const Arrivals& arrivals,
                           double now) {
  std::vector<const PartRow*> parts;
  std::vector<const FactsRow*> final_facts;
  std::set<std::string> changed;
  for (const PackedPush* push : arrivals.pushes) {
    for (const PartRow& part : push->parts) {
      parts.push_back(&part);
      if (part.is_final && !absl::StartsWith(part.job_id, kUntracked)) changed.insert(part.job_id);
    }
    for (const FactsRow& facts : push->final_facts) final_facts.push_back(&facts);
  }
  RETURN_IF_ERROR(WriteParts(database, cluster, parts));
  RETURN_IF_ERROR(WriteFacts(database, cluster, final_facts));
  for (const PackedPush* push : arrivals.pushes) {
    for (const v1::Facts& facts : push->request->facts()) {
      changed.insert(facts.job_id());
      // A node that never learnt how a job ended must not undo what the archive has looked up.
      if (facts.state() == v1::JOB_STATE_ENDED)
        RETURN_IF_ERROR(MergeIntoFacts(database, cluster, facts, Prevailing::kNewFacts));
    }
  }
  RETURN_IF_ERROR(AddJobsOfCheckpoints(database, cluster, parts, changed));
  RETURN_IF_ERROR(AddPeriods(database, cluster, arrivals.nodes_with_periods, changed));
  RETURN_IF_ERROR(WriteLosses(database, cluster, arrivals));
  RETURN_IF_ERROR(WatchJobsWithEvents(database, cluster, arrivals, now));
  return MarkChanged(database, cluster, changed, now);
}

bool CanBeStored(const v1::PushRequest& push) {
  const auto has_times = [](const auto& record) {
    return std::isfinite(record.start_time()) && std::isfinite(record.end_time());
  };
  const auto is_storable = [&](const auto& record) {
    return has_times(record) && record.job_id().size() <= kMostKeyBytes;
  };
  return std::max({push.node().name().size(), push.cluster().size(), push.store_id().size()}) <=
             kMostKeyBytes &&
         std::ranges::all_of(push.parts(),
                             [&](const v1::Part& part) {
                               return is_storable(part) && part.node().size() <= kMostKeyBytes;
                             }) &&
         std::ranges::all_of(push.facts(), is_storable) &&
         std::ranges::all_of(push.node().complete_periods(), has_times) &&
         std::ranges::all_of(push.losses(), [](const v1::Loss& loss) {
           return std::isfinite(loss.first_end_time()) && std::isfinite(loss.last_end_time());
         });
}

}  // namespace

absl::StatusOr<PackedPush> PackedPush::Of(const v1::PushRequest& request, double now) {
  if (request.node().name().empty()) return absl::InvalidArgumentError("a push must name its node");
  if (!CanBeStored(request)) {
    return absl::InvalidArgumentError(
        "a push must have finite times, and names and ids of at most 512 bytes");
  }
  PackedPush push{.request = &request};
  for (v1::Part part : request.parts()) {
    RoundTimeline(part);
    PartRow& row = push.parts.emplace_back(PartRow::Of(std::move(part), request.node().name()));
    if (!row.is_final) row.renewed_time = now;
  }
  for (const v1::Facts& facts : request.facts()) {
    if (facts.state() != v1::JOB_STATE_ENDED) push.final_facts.push_back(FactsRow::Of(facts));
  }
  return push;
}

absl::Status StorePushes(Database& database, const std::vector<PackedPush*>& pushes,
                         const std::string& configured_cluster, double now) {
  ASSIGN_OR_RETURN(Clusters clusters, ReadClusters(database));
  Bookmarks bookmarks(database);
  RETURN_IF_ERROR(bookmarks.Load(pushes));
  std::map<ClusterId, Arrivals> arrivals;
  for (PackedPush* push : pushes) {
    const v1::PushRequest& request = *push->request;
    const PushingNode node{.cluster_name = request.cluster(),
                           .last_cluster = bookmarks.LastCluster(request, clusters),
                           .has_store_id = !request.store_id().empty()};
    ASSIGN_OR_RETURN(const ClusterId cluster,
                     ClusterOfNode(database, node, configured_cluster, clusters));
    if (cluster == kNoCluster) {
      push->bookmark = absl::FailedPreconditionError(
          absl::StrCat("the archive cannot tell which cluster ", request.node().name(),
                       " belongs to, until you set archive.cluster on that node"));
      continue;
    }
    arrivals[cluster].pushes.push_back(push);
    // A push that does not begin at the bookmark may leave a gap, so its periods are not complete.
    if (bookmarks.Advance(*push, cluster) && !request.node().complete_periods().empty())
      arrivals[cluster].nodes_with_periods.push_back(&request.node());
  }
  for (const auto& [cluster, each] : arrivals)
    RETURN_IF_ERROR(StoreArrivals(database, cluster, each, now));
  return bookmarks.Write(now);
}

}  // namespace jobtop

#include "daemon/archive/tables/record_rows.h"

#include <zlib.h>

#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "daemon/records/packing.h"
#include "model/facts_merge.h"
#include "model/untracked.h"

namespace jobtop {

std::string ShortName(const std::string& host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
  return is_address ? host : host.substr(0, host.find('.'));
}

std::string UntrackedId(int64_t uid, const std::string& node) {
  return absl::StrCat(kUntracked, " ", uid, " ", ShortName(node));
}

PartRow PartRow::Of(v1::Part part, const std::string& pusher) {
  const std::string& boot = part.boot_id();
  PartRow row{.sequence = static_cast<int64_t>(part.sequence()),
              .node = part.node().empty() ? pusher : part.node(),
              .boot = static_cast<int64_t>(
                  crc32_z(0, reinterpret_cast<const Bytef*>(boot.data()), boot.size())),
              .uid = part.has_uid() ? std::optional<int64_t>(part.uid()) : std::nullopt,
              .start_time = part.start_time(),
              .end_time = part.end_time(),
              .is_final = part.closed()};
  row.job_id = part.scheduler() == kUntracked ? UntrackedId(part.uid(), row.node) : part.job_id();
  row.record = PackPart(std::move(part));
  return row;
}

absl::Status WriteParts(Database& database, ClusterId cluster,
                        const std::vector<const PartRow*>& parts) {
  // PostgreSQL refuses a statement that writes one row twice.
  std::map<std::tuple<int64_t, absl::string_view, int64_t>, const PartRow*> latest;
  for (const PartRow* part : parts) {
    const PartRow*& kept = latest[{part->sequence, part->node, part->boot}];
    if (kept == nullptr ||
        (!kept->is_final && (part->is_final || kept->end_time <= part->end_time)))
      kept = part;
  }
  std::vector<Database::Values> rows;
  std::vector<double> sequences;
  for (const auto& [key, part] : latest) {
    rows.push_back({part->sequence, part->node, part->boot, cluster, part->job_id, part->uid,
                    part->end_time, part->is_final, part->renewed_time, part->record});
    sequences.push_back(static_cast<double>(part->sequence));
  }
  RETURN_IF_ERROR(database.AddMonths(kPartsTable.name, kPartsTable.units_per_second, sequences));
  return database.RunOver(absl::StrCat("INSERT INTO parts VALUES {} ", kOnPartsConflict), rows);
}

absl::Status CloseSilentParts(Database& database, double time, double now) {
  RETURN_IF_ERROR(
      database.Run("INSERT INTO changed SELECT job_id, cluster, ?2 FROM parts WHERE renewed_time < "
                   "?1 ON CONFLICT DO NOTHING",
                   {time, now}));
  return database.Run("UPDATE parts SET renewed_time = NULL WHERE renewed_time < ?1", {time});
}

FactsRow FactsRow::Of(const v1::Facts& facts) {
  return {.job_id = facts.job_id(),
          .start_time = facts.start_time(),
          .end_time = facts.end_time(),
          .record = PackRecord(facts)};
}

absl::Status WriteFacts(Database& database, ClusterId cluster,
                        const std::vector<const FactsRow*>& facts) {
  std::map<std::pair<absl::string_view, double>, const FactsRow*> latest;
  for (const FactsRow* row : facts) latest[{row->job_id, row->start_time}] = row;
  std::vector<Database::Values> rows;
  std::vector<double> starts;
  for (const auto& [key, row] : latest) {
    rows.push_back({row->job_id, row->start_time, cluster, row->end_time, row->record});
    starts.push_back(row->start_time);
  }
  RETURN_IF_ERROR(database.AddMonths(kFactsTable.name, kFactsTable.units_per_second, starts));
  return database.RunOver(
      "INSERT INTO facts VALUES {} ON CONFLICT (job_id, start_time, cluster) DO UPDATE SET "
      "end_time = excluded.end_time, record = excluded.record",
      rows);
}

absl::Status MergeIntoFacts(Database& database, ClusterId cluster, v1::Facts facts,
                            Prevailing prevailing) {
  std::optional<v1::Facts> stored;
  RETURN_IF_ERROR(database.Run("SELECT record FROM facts WHERE job_id = ?1 AND +cluster = ?2",
                               {facts.job_id(), cluster}, [&](const Database::Row& row) {
                                 v1::Facts each;
                                 if (UnpackRecord(row.Bytes(0), each).ok() &&
                                     IsSameAttempt(each, facts))
                                   stored = std::move(each);
                               }));
  if (stored) {
    if (prevailing == Prevailing::kStoredFacts) std::swap(*stored, facts);
    FillFacts(*stored, facts);
  }
  const FactsRow row = FactsRow::Of(facts);
  return WriteFacts(database, cluster, {&row});
}

absl::Status MarkChanged(Database& database, ClusterId cluster,
                         const std::set<std::string>& job_ids, double now) {
  std::vector<Database::Values> rows;
  rows.reserve(job_ids.size());
  for (const std::string& job_id : job_ids) rows.push_back({job_id, cluster, now});
  return database.RunOver("INSERT INTO changed VALUES {} ON CONFLICT DO NOTHING", rows);
}

}  // namespace jobtop

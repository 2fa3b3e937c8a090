#include "daemon/archive/tables/schema.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace jobtop {
namespace {

// Texts are blobs, because a job can give them any bytes. No index begins with the cluster: most
// archives have one, and a query planner would otherwise choose such an index for every query.
constexpr const char* kTables = R"(
  -- The only row has the last position given in the feed, and the state of an AgeClock.
  CREATE TABLE archive (format INTEGER NOT NULL, feed_position INTEGER NOT NULL, clock BLOB);

  CREATE TABLE clusters (id INTEGER PRIMARY KEY, name BLOB NOT NULL UNIQUE);

  -- Where each node's store is to go on from. A node that sends no id for its store has its
  -- cluster's id in its place.
  CREATE TABLE nodes (
    name BLOB NOT NULL, store BLOB NOT NULL, cluster INTEGER NOT NULL, bookmark BLOB NOT NULL,
    push_time REAL NOT NULL, PRIMARY KEY (name, store)) WITHOUT ROWID;

  -- A record is a packed jobtop.v1.Part. `node` is the name that the node had when it made the part,
  -- and `boot` a checksum of its boot id. renewed_time is null unless the part is a checkpoint of a
  -- job that may still run.
  CREATE TABLE parts (
    sequence INTEGER NOT NULL, node BLOB NOT NULL, boot INTEGER NOT NULL, cluster INTEGER NOT NULL,
    job_id BLOB NOT NULL, uid INTEGER, end_time REAL NOT NULL, is_final INTEGER NOT NULL,
    renewed_time REAL, record BLOB NOT NULL, UNIQUE (sequence, node, boot, cluster)) {parts};
  CREATE INDEX parts_by_job ON parts (job_id, end_time);
  CREATE INDEX parts_by_owner ON parts (node, uid, end_time);
  CREATE INDEX parts_by_end ON parts (end_time);
  CREATE INDEX parts_open ON parts (renewed_time) WHERE renewed_time IS NOT NULL;

  -- A record is a packed jobtop.v1.Facts.
  CREATE TABLE facts (
    job_id BLOB NOT NULL, start_time REAL NOT NULL, cluster INTEGER NOT NULL, end_time REAL NOT NULL,
    record BLOB NOT NULL, PRIMARY KEY (job_id, start_time, cluster)) {facts};
  CREATE INDEX facts_by_end ON facts (end_time);

  -- An index to parts and facts, with the figures that reports need. A job's last run also has the
  -- job's position in the feed of WatchRuns, and the digest that its runs had when it got there.
  -- `details` is a serialized jobtop.store.RunDetails. Runs that were indexed in format 2 have none.
  CREATE TABLE runs (
    end_time REAL NOT NULL, job_id BLOB NOT NULL, start_time REAL NOT NULL, cluster INTEGER NOT NULL,
    display_id BLOB, array_id BLOB, uid INTEGER, user_name BLOB, user_group BLOB, account BLOB,
    queue BLOB, fault BLOB, state INTEGER, is_first INTEGER, cpus INTEGER, nodes INTEGER,
    eligible_time REAL, wall_seconds REAL, cpu_seconds REAL, memory_peak_bytes INTEGER,
    memory_limit_bytes INTEGER, feed_position INTEGER, digest INTEGER, gpus REAL,
    gpu_efficiency REAL, energy_joules REAL, gpu_energy_joules REAL, details BLOB,
    PRIMARY KEY (end_time, job_id, start_time, cluster)) WITHOUT ROWID {runs};
  CREATE INDEX runs_by_job ON runs (job_id);
  CREATE INDEX runs_by_array ON runs (array_id, display_id);
  CREATE INDEX runs_by_owner ON runs (uid, end_time);
  CREATE INDEX runs_by_position ON runs (feed_position) WHERE feed_position IS NOT NULL;

  -- The periods for which the archive has every part of a node. `node` is the ShortName of `name`.
  CREATE TABLE periods (
    node BLOB NOT NULL, name BLOB NOT NULL, cluster INTEGER NOT NULL, start_time REAL NOT NULL,
    end_time REAL NOT NULL, PRIMARY KEY (node, name, cluster, start_time)) WITHOUT ROWID;

  -- The jobs whose records have changed since they were indexed.
  CREATE TABLE changed (
    job_id BLOB NOT NULL, cluster INTEGER NOT NULL, since_time REAL NOT NULL,
    PRIMARY KEY (job_id, cluster)) WITHOUT ROWID;

  -- The jobs that lack a node which has not reported since their end. `node` is a ShortName.
  CREATE TABLE awaited (
    node BLOB NOT NULL, job_id BLOB NOT NULL, cluster INTEGER NOT NULL, end_time REAL NOT NULL,
    PRIMARY KEY (node, job_id, cluster)) WITHOUT ROWID;

  -- The jobs that lack the scheduler's final state. A record is a serialized jobtop.v1.NodeReport,
  -- whose facts have only the ids, owners and times of the runs.
  CREATE TABLE unsettled (
    job_id BLOB NOT NULL, cluster INTEGER NOT NULL, end_time REAL NOT NULL, tries INTEGER NOT NULL,
    due_time REAL NOT NULL, record BLOB NOT NULL, PRIMARY KEY (job_id, cluster)) WITHOUT ROWID;
  CREATE INDEX unsettled_by_tries ON unsettled (tries, due_time);

  -- The jobs that have a record which cannot be read.
  CREATE TABLE damaged (
    job_id BLOB NOT NULL, cluster INTEGER NOT NULL, end_time REAL NOT NULL,
    PRIMARY KEY (job_id, cluster)) WITHOUT ROWID;

  -- What nodes have dropped before they could push it, as in jobtop.v1.Loss.
  CREATE TABLE losses (
    store BLOB NOT NULL, id INTEGER NOT NULL, cluster INTEGER NOT NULL, node BLOB NOT NULL,
    parts INTEGER NOT NULL, start_time REAL NOT NULL, end_time REAL NOT NULL,
    PRIMARY KEY (store, id)) WITHOUT ROWID;

  -- The jobs that may be due for an alert. mark_time is when a push last brought news of the job.
  CREATE TABLE watched (
    job_id BLOB NOT NULL, cluster INTEGER NOT NULL, due_time REAL NOT NULL, mark_time REAL NOT NULL,
    PRIMARY KEY (job_id, cluster)) WITHOUT ROWID;
  CREATE INDEX watched_by_time ON watched (due_time);

  -- The alerts that have been made. seen_time is the event's end_time as of the alert, and `mail`
  -- the name of the delivery that covers it.
  CREATE TABLE alerts (
    id BLOB NOT NULL, is_dry INTEGER NOT NULL, cluster INTEGER NOT NULL, job_id BLOB NOT NULL,
    display_id BLOB NOT NULL, kind INTEGER NOT NULL, seen_time REAL NOT NULL,
    made_time REAL NOT NULL, mail BLOB NOT NULL, PRIMARY KEY (id, is_dry)) WITHOUT ROWID;
  CREATE INDEX alerts_by_job ON alerts (job_id);
  CREATE INDEX alerts_by_mail ON alerts (mail);
  CREATE INDEX alerts_by_time ON alerts (made_time);

  -- What is to be sent, or has been. A record is the JSON for the command, or a serialized
  -- jobtop.store.DraftMail. due_time is null once there will be no further try.
  CREATE TABLE deliveries (
    name BLOB NOT NULL, channel INTEGER NOT NULL, is_dry INTEGER NOT NULL, cluster INTEGER NOT NULL,
    uid INTEGER NOT NULL, made_time REAL NOT NULL, due_time REAL, sent_time REAL,
    failures INTEGER NOT NULL, record BLOB NOT NULL, PRIMARY KEY (name, channel, is_dry));
  CREATE INDEX deliveries_due ON deliveries (channel, is_dry, due_time) WHERE due_time IS NOT NULL;
  CREATE INDEX deliveries_failing ON deliveries (made_time) WHERE failures > 0;
  CREATE INDEX deliveries_by_user ON deliveries (uid, sent_time);
  CREATE INDEX deliveries_by_time ON deliveries (made_time);

  -- The users who want no mail.
  CREATE TABLE mail_refusals (
    uid INTEGER NOT NULL, cluster INTEGER NOT NULL, PRIMARY KEY (uid, cluster)) WITHOUT ROWID;
)";

std::string WithFirstRow(const std::string& tables) {
  return absl::StrCat(tables, "INSERT INTO archive VALUES (", kArchiveFormat, ", 0, NULL);");
}

}  // namespace

std::string SqliteTables() {
  std::string tables = kTables;
  for (const MonthlyTable& table : kMonthlyTables)
    absl::StrReplaceAll({{absl::StrCat(" {", table.name, "}"), ""}}, &tables);
  return WithFirstRow(tables);
}

std::string PostgresTables() {
  std::string tables = absl::StrReplaceAll(kTables, {{"INTEGER", "bigint"},
                                                     {"REAL", "double precision"},
                                                     {"BLOB", "bytea"},
                                                     {"WITHOUT ROWID", ""}});
  for (const MonthlyTable& table : kMonthlyTables) {
    absl::StrReplaceAll({{absl::StrCat("{", table.name, "}"),
                          absl::StrCat("PARTITION BY RANGE (", table.column, ")")}},
                        &tables);
  }
  return WithFirstRow(tables);
}

}  // namespace jobtop

#pragma once

#include <gmock/gmock.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "daemon/archive/archive.h"
#include "daemon/records/sqlite.h"
#include "tests/archive/test_database.h"
#include "tests/support/fake_clock.h"
#include "tests/support/messages.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {

// An archive on a fake clock. The parameter is the engine: "sqlite" or "postgres".
class ArchiveTest : public testing::TestWithParam<std::string> {
 protected:
  static constexpr uid_t kOwner = 1000;
  static constexpr double kDay = 86400;
  static constexpr ClusterId kFirstCluster = 1;

  void SetUp() override {
    spdlog::set_default_logger(std::make_shared<spdlog::logger>("test", log_));
    config_.archive.directory = folder_.path();
    if (GetParam() == "postgres") config_.archive.database = TestServer::NewDatabase();
    Restart();
  }

  void TearDown() override {
    archive_.reset();
    spdlog::set_default_logger(usual_log_);
  }

  void Restart() {
    archive_.reset();
    absl::StatusOr<std::unique_ptr<Archive>> opened = Archive::Open(config_, access_, clock_);
    ASSERT_TRUE(opened.ok()) << opened.status();
    archive_ = *std::move(opened);
    ASSERT_TRUE(clock_.Settle());
  }

  // Jumps ahead, and then gives the archive's thread three more rounds of its work.
  void Pass(double seconds) {
    for (const double step : {seconds - 3, 1.0, 1.0, 1.0}) {
      clock_.Advance(step);
      ASSERT_TRUE(clock_.Settle());
    }
  }

  // A push of the part that `node` has of a job which began 100 s before the test and ends now. The
  // job has used 50 s of CPU time there.
  v1::PushRequest PushOf(int job, const std::string& node = "n1") const {
    auto push = FromText<v1::PushRequest>(absl::StrCat(
        "node { name: '", node, "' } parts { node: '", node, "' scheduler: 'slurm' uid: ", kOwner,
        " role: ", node == "n2" ? "ROLE_MEMBER" : "ROLE_LEADER", " job_id: '", job,
        "' closed: true usage { cpu_seconds: 50 } }"));
    v1::Part& part = *push.mutable_parts(0);
    part.set_sequence(static_cast<uint64_t>(start_time_ * 1e6) + job);
    part.set_start_time(start_time_);
    part.set_end_time(clock_.Now().wall);
    return push;
  }

  // Adds what the scheduler says of the push's job, which has completed on these hosts.
  static v1::PushRequest WithFacts(v1::PushRequest push, const std::vector<std::string>& hosts) {
    const v1::Part& part = push.parts(0);
    v1::Facts& facts = *push.add_facts() = FromText<v1::Facts>(
        absl::StrCat("scheduler: 'slurm' state: JOB_STATE_COMPLETED user: 'ann' uid: ", kOwner,
                     " job_id: '", part.job_id(), "' display_id: '", part.job_id(), "'"));
    facts.set_start_time(part.start_time());
    facts.set_end_time(part.end_time());
    facts.mutable_hosts()->Assign(hosts.begin(), hosts.end());
    facts.set_script_host(hosts.front());
    return push;
  }

  // Adds that the node has been watched since a day before the test.
  v1::PushRequest WithPeriod(v1::PushRequest push) const {
    v1::Period& period = *push.mutable_node()->add_complete_periods();
    period.set_start_time(start_time_ - kDay);
    period.set_end_time(clock_.Now().wall);
    return push;
  }

  // Returns the bookmark.
  std::string Push(const v1::PushRequest& push) {
    const absl::StatusOr<v1::PushResponse> response = archive_->Push(0, push);
    EXPECT_TRUE(response.ok()) << response.status();
    return response.ok() ? response->bookmark() : "";
  }

  void PushPart(int job, bool closed) {
    v1::PushRequest push = PushOf(job);
    push.mutable_parts(0)->set_closed(closed);
    Push(push);
  }

  absl::StatusOr<v1::ListRunsResponse> List(const std::string& request = "") {
    return archive_->queries().ListRuns(kOwner, FromText<v1::ListRunsRequest>(request));
  }

  std::vector<std::string> FinishedJobs(const std::string& request = "") {
    const absl::StatusOr<v1::ListRunsResponse> page = List(request);
    if (!page.ok()) return {page.status().ToString()};
    std::vector<std::string> ids;
    for (const v1::Run& run : page->runs()) ids.push_back(run.facts().job_id());
    return ids;
  }

  v1::GetUsageResponse Usage(const std::string& request = "") {
    const absl::StatusOr<v1::GetUsageResponse> usage = archive_->queries().GetUsage(
        0, FromText<v1::GetUsageRequest>(request), [] { return false; });
    EXPECT_TRUE(usage.ok()) << usage.status();
    return usage.value_or(v1::GetUsageResponse());
  }

  // What the doctor is told is wrong with the archive itself.
  std::string Complaints() {
    std::vector<v1::Diagnosis> found;
    archive_->Diagnose(found);
    std::string text;
    for (const v1::Diagnosis& each : found) {
      if (each.check() == "archive" && !each.fix().empty())
        absl::StrAppend(&text, each.found(), "\n");
    }
    return text;
  }

  std::string Log() const { return absl::StrJoin(log_->last_formatted(), ""); }

  // Runs a statement on the tables behind the archive's back, and returns its number.
  int64_t Sql(const std::string& sql, const Database::Values& values = {}) {
    absl::StatusOr<std::unique_ptr<Database>> database;
    if (config_.archive.database.empty()) {
      database = Sqlite::Open(SqliteArchivePath(folder_.path()), Sqlite::Mode::kWrite);
    } else {
      database = (*PostgresEngine(config_.archive))->OpenToRead();
    }
    const absl::StatusOr<int64_t> number =
        database.ok() ? (*database)->Number(sql, values) : database.status();
    EXPECT_TRUE(number.ok()) << sql << ": " << number.status();
    return number.value_or(-1);
  }

  const std::shared_ptr<spdlog::logger> usual_log_ = spdlog::default_logger();
  const std::shared_ptr<spdlog::sinks::ringbuffer_sink_mt> log_ =
      std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(100);
  ScratchFolder folder_;
  FakeClock clock_;
  const double start_time_ = clock_.Now().wall - 100;
  Config config_;
  Access access_{{0}, {}};
  std::unique_ptr<Archive> archive_;
};

}  // namespace jobtop

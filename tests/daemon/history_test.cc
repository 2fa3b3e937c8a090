#include "daemon/records/history.h"

#include <gmock/gmock.h>

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/units.h"
#include "daemon/health/store_checks.h"
#include "daemon/records/disk.h"
#include "tests/support/fake_clock.h"
#include "tests/support/lab_records.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {
namespace {

// Job N is a real job's part that ends N minutes after `start_time_`.
class HistoryTest : public testing::Test {
 protected:
  static constexpr double kOneDay = 86400;

  // Stops the daemon, which writes all that waits, and starts another.
  void Restart() {
    history_.reset();
    history_ = *History::Open(config_, Instant::Now(), feeds_archive_);
    AwaitWrites();
  }

  void AwaitWrites() {
    const absl::Time deadline = absl::Now() + kTestPatience;
    while (!history_->Status().is_written) {
      ASSERT_LT(absl::Now(), deadline);
      absl::SleepFor(absl::Milliseconds(1));
    }
  }

  double EndOf(int job) const { return start_time_ + 60 * job; }

  void AddPart(int job, int sample) {
    auto record = std::make_shared<PartRecord>();
    v1::Part& part = record->part = LabRecords().parts(sample % LabRecords().parts_size());
    part.set_job_id(absl::StrCat(job));
    part.set_start_time(EndOf(job) - 30);
    part.set_end_time(EndOf(job));
    part.set_sequence(static_cast<uint64_t>(part.start_time() * 1e6) + sample);
    history_->AddClosed(record);
  }

  void AddJobs(int count, std::optional<int> sample = std::nullopt) {
    for (int i = 0; i < count; ++i) {
      ++jobs_;
      AddPart(jobs_, sample.value_or(jobs_));
      if (i % 100 == 99 && !config_.directory.empty()) AwaitWrites();
    }
    if (!config_.directory.empty()) AwaitWrites();
  }

  // Pushes all that is stored, and returns the last push.
  v1::PushRequest PushAll() {
    v1::PushRequest push;
    for (bool more = true; more;) {
      push.Clear();
      push.set_previous_bookmark(bookmark_);
      more = *history_->AddToPush(push);
      for (const v1::Part& part : push.parts()) archived_.push_back(std::stoi(part.job_id()));
      history_->MarkPushed(push, bookmark_ = push.bookmark());
    }
    return push;
  }

  size_t PartsOf(int job) { return history_->Find({.names = {absl::StrCat(job)}}, info_).size(); }

  void Alter(const std::string& sql) {
    history_.reset();
    ASSERT_TRUE(
        (*Sqlite::Open(folder_.path() / "jobtop.db", Sqlite::Mode::kWrite))->RunScript(sql).ok());
    Restart();
  }

  std::string Findings() {
    std::vector<v1::Diagnosis> found;
    CheckStore(history_->Status(), found);
    std::string text;
    for (const v1::Diagnosis& each : found)
      absl::StrAppend(
          &text, each.severity() == v1::SEVERITY_UNSPECIFIED ? "" : "flaw: ", each.found(), "\n");
    return text;
  }

  // Starts a first daemon that has been running since before job 1.
  void Start() {
    history_ = *History::Open(config_, {start_time_, Uptime() - kRunSeconds}, feeds_archive_);
  }

  static constexpr double kRunSeconds = 3 * kOneDay;
  ScratchFolder folder_;
  Config::Store config_{.directory = folder_.path(), .max_bytes = kMiB};
  bool feeds_archive_ = true;
  const double start_time_ = std::floor(Instant::Now().wall) - kRunSeconds;
  std::unique_ptr<History> history_;
  int jobs_ = 0;
  v1::NodeInfo info_;
  std::string bookmark_;
  std::vector<int> archived_;
};

TEST_F(HistoryTest, ARealPartWithAFullTimelineTakesAtMost1500BytesOnDisk) {
  config_.max_bytes = 64 * kMiB;
  Start();
  AddJobs(1);
  const uint64_t empty_bytes = history_->Status().bytes;
  const int count = 30 * LabRecords().parts_size();
  AddJobs(count);
  history_.reset();
  const uint64_t bytes = std::filesystem::file_size(folder_.path() / "jobtop.db");
  EXPECT_LE((bytes - empty_bytes) / count, 1500);
  RecordProperty("bytes_of_part", static_cast<int>((bytes - empty_bytes) / count));
}

TEST_F(HistoryTest, PushedPartsMakeRoomAndAreNoLoss) {
  Start();
  for (int i = 0; i < 5; ++i) {
    AddJobs(200);
    EXPECT_EQ(history_->Status().unpushed_parts, 200);
    EXPECT_EQ(PushAll().losses_size(), 0);
  }
  EXPECT_EQ(archived_.size(), 1000);
  EXPECT_EQ(PartsOf(1), 0);
  Restart();
  EXPECT_EQ(history_->Status().unpushed_parts, 0);
  EXPECT_EQ(history_->Status().lost_parts, 0);
}

TEST_F(HistoryTest, EveryPartIsPushedOrCountedAsLost) {
  Start();
  AddJobs(100);
  PushAll();
  AddJobs(800);
  Restart();
  AddJobs(100);
  const v1::PushRequest last = PushAll();
  const int first_kept = archived_[100];
  ASSERT_GT(first_kept, 200);
  EXPECT_EQ(archived_.size(), 100 + 1001 - first_kept);
  ASSERT_EQ(last.losses_size(), 1);
  EXPECT_EQ(last.losses(0).parts(), first_kept - 101);
  EXPECT_EQ(last.losses(0).first_end_time(), EndOf(101));
  EXPECT_EQ(last.losses(0).last_end_time(), EndOf(first_kept - 1));
  ASSERT_GT(last.node().complete_periods_size(), 0);
  for (const v1::Period& period : last.node().complete_periods())
    EXPECT_GT(period.start_time(), EndOf(first_kept - 1) + 1);
  EXPECT_EQ(history_->Status().lost_parts, first_kept - 101);
  EXPECT_THAT(Findings(),
              testing::HasSubstr(absl::StrCat("flaw: jobtopd has lost ", first_kept - 101)));

  AddJobs(900);
  const v1::PushRequest later = PushAll();
  ASSERT_EQ(later.losses_size(), 2) << "another outage is another loss";
  EXPECT_EQ(later.losses(0).DebugString(), last.losses(0).DebugString());
  EXPECT_EQ(archived_.size() + history_->Status().lost_parts, 1900);
}

TEST_F(HistoryTest, DroppedPartsAreNotVouchedForThoughTheClockWasBehindAtTheStart) {
  Start();
  history_.reset();
  history_ = *History::Open(config_, {.wall = start_time_ - 1000 * kOneDay, .uptime = Uptime()},
                            feeds_archive_);
  AddJobs(1000);
  const v1::PushRequest push = PushAll();
  ASSERT_GT(archived_.front(), 1);
  ASSERT_THAT(push.node().complete_periods(), testing::Not(testing::IsEmpty()));
  for (const v1::Period& period : push.node().complete_periods())
    EXPECT_GT(period.start_time(), EndOf(archived_.front() - 1));
}

TEST_F(HistoryTest, PartsThatARestoredArchiveCannotGetAgainAreALoss) {
  Start();
  AddJobs(10);
  PushAll();
  const std::string backup = bookmark_;
  for (int i = 0; i < 4; ++i) {
    AddJobs(200);
    PushAll();
  }
  history_->MarkPushed({}, bookmark_ = backup);
  archived_.resize(10);
  const v1::PushRequest push = PushAll();
  ASSERT_EQ(push.losses_size(), 1);
  EXPECT_EQ(archived_.size() + push.losses(0).parts(), 810);
}

TEST_F(HistoryTest, WithoutAnArchiveNothingIsLostButTheDoctorSaysHowLongJobsStay) {
  feeds_archive_ = false;
  Start();
  AddJobs(1);
  EXPECT_EQ(Findings(), "the store keeps finished jobs for 30 days, in at most 1.00 MiB\n");
  jobs_ = static_cast<int>(kRunSeconds / 60) - 1000;
  AddJobs(1000);
  EXPECT_EQ(history_->Status().lost_parts, 0);
  const auto minutes = static_cast<double>(history_->Find({}, info_).size());
  EXPECT_NEAR(history_->Status().room_seconds.value_or(0), 60 * minutes, 4 * minutes);
  EXPECT_THAT(Findings(), testing::ContainsRegex("^flaw: .* for [0-9]+ hours, which is what fits"));
}

TEST_F(HistoryTest, AnOldPartStaysUntilTheArchiveHasIt) {
  config_.max_age.seconds = kOneDay;
  Start();
  AddJobs(2);
  EXPECT_EQ(PartsOf(1), 1);
  PushAll();
  AddJobs(1);
  EXPECT_THAT((std::vector{PartsOf(1), PartsOf(2), PartsOf(3)}), testing::ElementsAre(0, 0, 1));
}

TEST_F(HistoryTest, APartWithAWrongDateDoesNotGoBeforeThoseStoredEarlier) {
  feeds_archive_ = false;
  Start();
  AddJobs(1);
  constexpr int kYearsAgo = -5'000'000;
  AddPart(kYearsAgo, 0);
  AddJobs(1);
  EXPECT_THAT((std::vector{PartsOf(1), PartsOf(kYearsAgo), PartsOf(2)}), testing::Each(1));
}

TEST_F(HistoryTest, PartsDroppedFromMemoryAreLostUnlessTheyWerePushed) {
  config_.directory.clear();
  Start();
  AddJobs(10);
  std::vector<SharedPart> parts;
  std::vector<v1::Facts> facts;
  history_->GetUnstored(parts, facts);
  v1::PushRequest push;
  for (const SharedPart& record : parts) *push.add_parts() = record->part;
  history_->MarkPushed(push, "");
  AddJobs(1000);
  history_->GetUnstored(parts, facts);
  ASSERT_LT(parts.size(), 1000);
  EXPECT_EQ(PushAll().losses(0).parts(), 1000 - parts.size());
}

TEST_F(HistoryTest, ADamagedPartIsSkippedCountedOnceAndNotVouchedFor) {
  Start();
  AddJobs(3);
  Alter("UPDATE parts SET record = substr(record, 1, 90) WHERE id = 2");
  for (int i = 0; i < 2; ++i) {
    const v1::PushRequest push = PushAll();
    EXPECT_THAT(archived_, testing::ElementsAre(1, 3));
    ASSERT_EQ(push.losses_size(), 1);
    EXPECT_EQ(push.losses(0).parts(), 1);
    EXPECT_GT(push.node().complete_periods(0).start_time(), EndOf(2) + 1);
    EXPECT_THAT(Findings(), testing::HasSubstr("flaw: jobtopd has found 1 damaged record\n"));
    EXPECT_THAT((std::vector{PartsOf(1), PartsOf(2), PartsOf(3)}), testing::ElementsAre(1, 0, 1));
    EXPECT_GT(info_.complete_periods(0).start_time(), EndOf(2) + 1);
    Restart();
  }
}

TEST_F(HistoryTest, TheRestOfAJobWithADamagedPartDoesNotPassForTheWhole) {
  Start();
  AddJobs(4);
  AddPart(1, 7);
  Alter("UPDATE parts SET record = x'' WHERE id = 1");
  EXPECT_EQ(PartsOf(1), 0);
  EXPECT_EQ(history_->Find({.limit = 2}, info_).size(), 2) << "a page is still full";
}

TEST_F(HistoryTest, DamagedFactsCheckpointsAndStateHideNoOthers) {
  Start();
  for (int i = 0; i < 2; ++i) {
    history_->AddFacts(LabRecords().facts(i));
    store::Checkpoint checkpoint;
    *checkpoint.mutable_part() = LabRecords().parts(i);
    history_->AddCheckpoint(checkpoint);
  }
  Alter(
      "UPDATE facts SET record = x'ffff' WHERE rowid = 1; UPDATE state SET record = x'01';"
      "UPDATE checkpoints SET record = x'01' WHERE sequence = (SELECT min(sequence) FROM "
      "checkpoints)");
  EXPECT_EQ(history_->TakeCheckpoints().size(), 1);
  const v1::PushRequest push = PushAll();
  ASSERT_EQ(push.facts_size(), 1);
  EXPECT_EQ(push.facts(0).job_id(), LabRecords().facts(1).job_id());
  EXPECT_EQ(history_->Status().damaged_records, 3);
}

TEST_F(HistoryTest, TheStoreKeepsItsIdAndAnotherHasAnother) {
  Start();
  const std::string id = history_->store_id();
  Restart();
  EXPECT_EQ(history_->store_id(), id);
  config_.directory += "/other";
  Restart();
  EXPECT_NE(history_->store_id(), id);
}

TEST(DiskTest, TheDefaultSizeFollowsTheDisk) {
  constexpr uint64_t kMb = 1'000'000;
  const auto size = [](FileSystem::Kind kind, uint64_t total, uint64_t free, uint64_t used) {
    return DefaultStoreBytes({kind, "", total * kMb, free * kMb}, used * kMb) / kMb;
  };
  using enum FileSystem::Kind;
  EXPECT_EQ(size(kMemory, 500'000, 500'000, 0), 64);
  EXPECT_EQ(size(kLocalDisk, 500'000, 400'000, 0), 1000);
  EXPECT_EQ(size(kLocalDisk, 8000, 4000, 0), 400);
  EXPECT_EQ(size(kLocalDisk, 500'000, 300, 0), 150);
  EXPECT_EQ(size(kLocalDisk, 500'000, 0, 700), 700);
  EXPECT_EQ(size(kLocalDisk, 200, 100, 0), 64);
}

}  // namespace
}  // namespace jobtop

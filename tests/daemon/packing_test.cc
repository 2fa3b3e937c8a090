#include "daemon/records/packing.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "tests/support/lab_records.h"
#include "tests/support/messages.h"

namespace jobtop {
namespace {

// A part whose series are steady, noisy or bursty. With `is_wild`, they also hold values that no
// daemon would measure, and lists of unequal lengths.
v1::Part RandomPart(std::mt19937_64& random, bool is_wild) {
  v1::Part part;
  part.set_sequence(random());
  v1::Timeline& timeline = *part.mutable_timeline();
  timeline.set_bucket_seconds(is_wild ? random() % 4 : 1U << random() % 12);
  const size_t buckets = random() % 129;
  std::uniform_real_distribution<double> unit(0, 1);
  for (int quantity = static_cast<int>(random() % 9); quantity > 0; --quantity) {
    v1::Series& series = *timeline.add_series();
    series.set_quantity(static_cast<v1::Quantity>(quantity));
    const double usual = std::pow(10, 14 * unit(random) - 2);
    const double spread = std::pow(10, 4 * unit(random) - 3);
    for (size_t i = 0; i < buckets; ++i) {
      double level = random() % 5 == 0 ? 0 : usual * std::exp(spread * unit(random));
      if (is_wild && random() % 9 == 0) level = std::bit_cast<double>(random());
      if (is_wild && random() % 30 == 0) level = std::array{-0.0, HUGE_VAL, 1e-30}[random() % 3];
      series.add_totals(level * timeline.bucket_seconds());
      if (!is_wild || random() % 20 != 0) series.add_peaks(level * (1 + unit(random)));
    }
  }
  return part;
}

std::string AfterPacking(const v1::Part& part) {
  v1::Part unpacked;
  EXPECT_TRUE(UnpackPart(PackPart(part), unpacked).ok());
  return unpacked.SerializeAsString();
}

TEST(PackingTest, AnyPartComesBackBitForBit) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc*): a failure must be repeatable.
  for (int i = 0; i < 300; ++i) {
    v1::Part part = RandomPart(random, /*is_wild=*/i % 2 == 0);
    ASSERT_TRUE(AfterPacking(part) == part.SerializeAsString()) << i;
    RoundTimeline(part);
    ASSERT_TRUE(AfterPacking(part) == part.SerializeAsString()) << i;
  }
  EXPECT_EQ(AfterPacking(v1::Part()), "");
}

void ExpectWellRounded(const v1::Series& exact, const v1::Series& rounded) {
  for (int i = 0; i < exact.totals_size(); ++i) {
    ASSERT_NEAR(rounded.totals(i), exact.totals(i), exact.totals(i) * 0.0101);
    ASSERT_GE(rounded.peaks(i), exact.peaks(i));
    ASSERT_LE(rounded.peaks(i), exact.peaks(i) * 1.0101);
    ASSERT_EQ(rounded.peaks(i), std::stod(absl::StrFormat("%.2e", rounded.peaks(i))));
  }
  if (exact.quantity() == v1::QUANTITY_MEMORY) return;
  const double sum = std::reduce(exact.totals().begin(), exact.totals().end());
  EXPECT_NEAR(std::reduce(rounded.totals().begin(), rounded.totals().end()), sum, sum * 1e-12);
}

TEST(PackingTest, RoundingKeepsThreeDigitsAndSumsAndNeverLowersAPeak) {
  std::mt19937_64 random(2);  // NOLINT(cert-msc*): a failure must be repeatable.
  for (int i = 0; i < 200; ++i) {
    const v1::Part exact = RandomPart(random, /*is_wild=*/false);
    v1::Part rounded = exact;
    RoundTimeline(rounded);
    for (int j = 0; j < exact.timeline().series_size(); ++j)
      ASSERT_NO_FATAL_FAILURE(
          ExpectWellRounded(exact.timeline().series(j), rounded.timeline().series(j)));
    v1::Part again = rounded;
    RoundTimeline(again);
    ASSERT_TRUE(again.SerializeAsString() == rounded.SerializeAsString()) << i;
  }
}

// Databases hold such bytes for years, so no change to the coder or the dictionary may alter them.
TEST(PackingTest, StoredBytesKeepTheirMeaning) {
  const auto expected = FromText<v1::Part>(R"(
    scheduler: 'slurm' job_id: '7' commands { name: 'slurm_script' count: 1 cpu_seconds: 0.5 }
    timeline { bucket_seconds: 2
      series { quantity: QUANTITY_MEMORY totals: [2e6, 2e6, 2e6, 8.5e9] peaks: [9e9, 9e9, 9e9, 9e9] }
      series { quantity: QUANTITY_CPU totals: [0, 1.5, 3.14159, 0.5] peaks: [0, 0.75, 2, 0.25] } })");
  std::string stored;
  ASSERT_TRUE(absl::Base64Unescape(
      "AT2DuZDRfBbQQnT3Q9Q9sF/EKCLBhLAwr036w09FTgcA9vKSUtfptZz1otC8HaDsxeNAzv2jPw==", &stored));
  v1::Part part;
  ASSERT_TRUE(UnpackPart(stored, part).ok());
  EXPECT_EQ(part.DebugString(), expected.DebugString());
}

TEST(PackingTest, AnOutlineIsThePartWithoutItsTimeline) {
  v1::Part part = LabRecords().parts(0);
  RoundTimeline(part);
  v1::Part outline;
  ASSERT_TRUE(UnpackPartWithoutTimeline(PackPart(part), outline).ok());
  part.clear_timeline();
  EXPECT_EQ(outline.DebugString(), part.DebugString());
}

TEST(PackingTest, AnyChangedByteAndAnyCutIsNoticed) {
  v1::Part part = LabRecords().parts(0);
  RoundTimeline(part);
  const std::string packed = PackPart(part);
  for (size_t i = 0; i < packed.size(); ++i) {
    std::string changed = packed;
    changed[i] = static_cast<char>(changed[i] ^ (1 << i % 8));
    ASSERT_TRUE(absl::IsDataLoss(UnpackPart(changed, part))) << i;
    ASSERT_TRUE(absl::IsDataLoss(UnpackPart(packed.substr(0, i), part))) << i;
  }
}

TEST(PackingTest, APackedRecordDiffersFromASerializedOne) {
  for (const v1::Facts& facts : LabRecords().facts()) {
    const std::string packed = PackRecord(facts);
    EXPECT_TRUE(IsPacked(packed));
    EXPECT_FALSE(IsPacked(facts.SerializeAsString()));
    v1::Facts unpacked;
    EXPECT_TRUE(absl::IsDataLoss(ParseRecord(packed, unpacked)));
    EXPECT_TRUE(UnpackRecord(packed, unpacked).ok());
    EXPECT_EQ(unpacked.DebugString(), facts.DebugString());
  }
}

}  // namespace
}  // namespace jobtop

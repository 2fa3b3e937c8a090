#include "common/units.h"

#include <gtest/gtest.h>

#include <cmath>

#include "common/whole_number.h"

namespace jobtop {
namespace {

TEST(UnitsTest, ParsesSizes) {
  EXPECT_EQ(*ParseSize("1.5GiB"), 1536 * kMiB);
  EXPECT_EQ(*ParseSize("4 gb"), 4 * kGiB);
  EXPECT_EQ(*ParseSize("500", kMiB), 500 * kMiB);
  for (const char* text : {"500", "", "-1G", "G", "1X", "nanG", "99999999999T"}) {
    EXPECT_FALSE(ParseSize(text).ok()) << text;
  }
}

TEST(UnitsTest, ParsesTimes) {
  EXPECT_EQ(*ParseSeconds("1h30m"), 5400);
  EXPECT_EQ(*ParseSeconds("0.5"), 0.5);
  for (const char* text : {"", "-1", "inf", "nan", "2 days"}) EXPECT_FALSE(ParseSeconds(text).ok());
  EXPECT_EQ(ParseClockTime("2-03:00:01"), 183601);
  EXPECT_EQ(ParseClockTime("4:07"), 247);
  EXPECT_FALSE(ParseClockTime("UNLIMITED"));
}

TEST(UnitsTest, AnyFigureHasAWholeNumber) {
  EXPECT_EQ(WholeNumber(7.9), 7);
  EXPECT_EQ(WholeNumber(-1), 0);
  EXPECT_EQ(WholeNumber(NAN), 0);
  EXPECT_EQ(WholeNumber(INFINITY), 1'000'000'000'000'000'000);
  EXPECT_EQ(WholeNumber<uint32_t>(1e10), UINT32_MAX);
}

TEST(UnitsTest, Formats) {
  EXPECT_EQ(FormatSize(602.0 * kMiB), "602 MiB");
  EXPECT_EQ(FormatSize(1000.0 * kMiB), "1000 MiB");
  EXPECT_EQ(FormatSize(1.5 * kGiB), "1.50 GiB");
  EXPECT_EQ(FormatSizeShort(1.5 * kGiB), "1.5G");
  EXPECT_EQ(FormatClockTime(183600), "2-03:00:00");
  EXPECT_EQ(FormatTimePlus(571.89), "9:31.89");
}

}  // namespace
}  // namespace jobtop

#include "common/text.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace jobtop {
namespace {

TEST(EscapeTest, KeepsTextAndDisarmsControls) {
  EXPECT_EQ(EscapeForTerminal("größe 計算"), "größe 計算");
  EXPECT_EQ(EscapeForTerminal("\x1b[2J\n\xff"), "\\x1b[2J\\n\\xff");
  EXPECT_EQ(EscapeForTerminal("\xe2\x80\xa8"), "\\u2028");
}

TEST(EscapeTest, AnyBytesBecomeOneHarmlessLine) {
  std::mt19937 random(1);  // NOLINT(cert-msc*): seeded, so that a failure repeats.
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(12, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string escaped = EscapeForTerminal(bytes);
    EXPECT_TRUE(std::ranges::none_of(escaped, [](unsigned char c) { return c < 32 || c == 127; }));
    EXPECT_EQ(EscapeForTerminal(escaped), escaped);
    EXPECT_LE(DisplayWidth(CutToWidth(escaped, 7)), 7);
  }
}

// The edges of the rows of table 3-7 of the Unicode Standard, from both sides.
TEST(Utf8Test, CheckingAndEscapingAgreeWithTheStandard) {
  for (const std::string good :
       {"\xc2\xa0", "\xdf\xbf", "\xe0\xa0\x80", "\xed\x9f\xbf", "\xee\x80\x80", "\xef\xbf\xbf",
        "\xf0\x90\x80\x80", "\xf4\x8f\xbf\xbf"}) {
    EXPECT_TRUE(IsUtf8(good)) << testing::PrintToString(good);
    EXPECT_EQ(EscapeForTerminal(good + "\xff"), good + "\\xff");
  }
  for (const std::string bad : {
           "\xc0\x80", "\xc1\xbf", "\xe0\x9f\xbf", "\xf0\x8f\xbf\xbf",  // Overlong.
           "\xed\xa0\x80", "\xed\xbf\xbf",                              // Surrogates.
           "\xf4\x90\x80\x80", "\xf5\x80\x80\x80", "\xf7\xbf\xbf\xbf",  // Beyond U+10FFFF.
           "\x80", "\xc2", "\xe2\x82", "\xf0\x90\x80",                  // Incomplete.
       }) {
    EXPECT_FALSE(IsUtf8(bad)) << testing::PrintToString(bad);
    EXPECT_EQ(EscapeForTerminal(bad).size(), 4 * bad.size()) << "each byte is escaped";
  }
}

TEST(CutTest, NeverSplitsAWideCharacter) {
  EXPECT_EQ(CutToWidth("計算機", 6), "計算機");
  EXPECT_EQ(CutToWidth("計算機", 4), "計+");
}

}  // namespace
}  // namespace jobtop

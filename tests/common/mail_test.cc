#include "common/mail.h"

#include <gmock/gmock.h>

#include "absl/strings/str_split.h"

namespace jobtop {
namespace {

TEST(MailTest, SubjectCannotAddAHeader) {
  const std::string message =
      *MessageOf({.to = {"ann"}, .subject = "x\r\nBcc: eve\n\nbody", .body = "a\x1b[2J\n.\nb"});
  EXPECT_THAT(message, testing::StartsWith("To: ann\nSubject: x\\x0d\\nBcc: eve\\n\\nbody\nAuto"));
  EXPECT_THAT(message, testing::EndsWith("\n\na\\x1b[2J\n.\nb\n"));
}

TEST(MailTest, TextThatLooksEncodedIsEncoded) {
  EXPECT_THAT(*MessageOf({.to = {"ann"}, .subject = "=?a?B?Cg==?="}),
              testing::HasSubstr("Subject: =?UTF-8?B?PT9hP0I/Q2c9PT89?=\n"));
}

TEST(MailTest, NoLineIsLongerThanServersTake) {
  std::string text;
  for (int i = 0; i < 2000; ++i) text += "é";
  const std::string message = *MessageOf({.to = {"ann"}, .subject = text, .body = text});
  for (const absl::string_view line : absl::StrSplit(message, '\n')) {
    EXPECT_LE(line.size(), line.substr(0, 2) == "é" ? 998 : 76);
    EXPECT_TRUE(line.empty() || line.back() != '\xc3');
  }
}

TEST(MailTest, OnlyPlainAddressesAreTaken) {
  for (const char* address : {"ann", "ann.lee+jobs@example.org", "o'hara@example.org"})
    EXPECT_TRUE(CheckMailAddress(address).ok()) << address;
  for (const char* address :
       {"", "-oQ/tmp", "|sh", "/etc/passwd", "a,b", "a\nBcc: b", "a@b@c", "a@"})
    EXPECT_FALSE(MessageOf({.to = {address}}).ok()) << address;
}

}  // namespace
}  // namespace jobtop

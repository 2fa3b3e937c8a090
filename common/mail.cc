#include "common/mail.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/subprocess.h"
#include "common/text.h"

namespace jobtop {
namespace {

constexpr const char* kSendmailPath = "/usr/sbin/sendmail";
constexpr absl::string_view kMailSocketPath = "/run/jobtop-mail.sock";
// jobtop-mail@.service prints this once sendmail has succeeded.
constexpr absl::string_view kSentReply = "sent\n";

// Removes and returns at most `bytes` from the start of UTF-8 text, and only whole characters.
absl::string_view ConsumeCharacters(absl::string_view& text, size_t bytes) {
  bytes = std::min(bytes, text.size());
  while (bytes < text.size() && (text[bytes] & 0xC0) == 0x80) --bytes;
  const absl::string_view start = text.substr(0, bytes);
  text.remove_prefix(bytes);
  return start;
}

// Text that looks like an encoded word is encoded too, or a mail reader would decode it (RFC 2047).
std::string HeaderText(const std::string& bytes) {
  constexpr size_t kLongestBytes = 400;
  constexpr size_t kBytesOfWord = 39;
  const std::string escaped = EscapeForTerminal(bytes);
  absl::string_view whole = escaped;
  absl::string_view text = ConsumeCharacters(whole, kLongestBytes);
  if (std::ranges::all_of(text, absl::ascii_isprint) && !absl::StrContains(text, "=?"))
    return std::string(text);
  std::vector<std::string> words;
  while (!text.empty())
    words.push_back("=?UTF-8?B?" + absl::Base64Escape(ConsumeCharacters(text, kBytesOfWord)) +
                    "?=");
  return absl::StrJoin(words, "\n ");
}

// A line of mail may have 998 bytes (RFC 5322), and servers refuse a message with a longer one.
std::string BodyText(const std::string& bytes) {
  constexpr size_t kBytesOfLine = 990;
  std::string body;
  for (const absl::string_view raw : absl::StrSplit(absl::StripSuffix(bytes, "\n"), '\n')) {
    const std::string escaped = EscapeForTerminal(raw);
    absl::string_view line = escaped;
    do {
      absl::StrAppend(&body, ConsumeCharacters(line, kBytesOfLine), "\n");
    } while (!line.empty());
  }
  return body;
}

absl::Status SendmailFailure(bool timed_out, absl::string_view output) {
  if (timed_out) return absl::DeadlineExceededError("sendmail did not finish in time");
  output = absl::StripAsciiWhitespace(output).substr(0, 300);
  return absl::UnavailableError(
      absl::StrCat("sendmail failed", output.empty() ? "" : ": ", output));
}

absl::Status SendThroughSocket(const std::string& message, double timeout_seconds) {
  const double deadline = Uptime() + timeout_seconds;
  const UniqueFd unit(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  std::ranges::copy(kMailSocketPath, address.sun_path);
  const timeval patience{.tv_sec = static_cast<time_t>(timeout_seconds) + 1};
  setsockopt(unit.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (connect(unit.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      send(unit.get(), message.data(), message.size(), MSG_NOSIGNAL) != std::ssize(message))
    return SystemError(absl::StrCat("cannot write to ", kMailSocketPath));
  shutdown(unit.get(), SHUT_WR);
  std::string reply;
  std::array<char, 1024> buffer{};
  while (!absl::EndsWith(reply, kSentReply)) {
    if (Uptime() >= deadline || !WaitReadable(unit.get(), deadline - Uptime()))
      return SendmailFailure(/*timed_out=*/true, "");
    const ssize_t count = read(unit.get(), buffer.data(), buffer.size());
    if (count <= 0) return SendmailFailure(/*timed_out=*/false, reply);
    reply.append(buffer.data(), count);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckMailAddress(const std::string& address) {
  const auto is_plain = [](absl::string_view part) {
    return !part.empty() && part[0] != '-' && std::ranges::all_of(part, [](char each) {
      return absl::ascii_isalnum(each) || absl::StrContains("._+-'", each);
    });
  };
  const std::vector<absl::string_view> parts = absl::StrSplit(address, '@');
  if (address.size() <= 254 && parts.size() <= 2 && std::ranges::all_of(parts, is_plain))
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "'", address.substr(0, 100), "' is not a mail address, such as name or name@example.org"));
}

std::string MailAddressOf(const std::string& user, const std::string& domain) {
  return domain.empty() || absl::StrContains(user, '@') ? user : absl::StrCat(user, "@", domain);
}

absl::StatusOr<std::string> MessageOf(const Mail& mail) {
  if (!mail.from.empty()) RETURN_IF_ERROR(CheckMailAddress(mail.from));
  for (const std::string& address : mail.to) RETURN_IF_ERROR(CheckMailAddress(address));
  return absl::StrCat(mail.from.empty() ? "" : "From: " + mail.from + "\n",
                      "To: ", absl::StrJoin(mail.to, ",\n "),
                      "\nSubject: ", HeaderText(mail.subject),
                      "\nAuto-Submitted: auto-generated"
                      "\nMIME-Version: 1.0"
                      "\nContent-Type: text/plain; charset=utf-8"
                      "\nContent-Transfer-Encoding: 8bit\n\n",
                      BodyText(mail.body));
}

absl::Status CheckSendmail() {
  if (access(kSendmailPath, X_OK) == 0) return absl::OkStatus();
  return SystemError(absl::StrCat("cannot run ", kSendmailPath));
}

absl::Status SendMail(const Mail& mail, double timeout_seconds) {
  ASSIGN_OR_RETURN(std::string message, MessageOf(mail));
  if (geteuid() == 0 && access(kMailSocketPath.data(), F_OK) == 0)
    return SendThroughSocket(message, timeout_seconds);
  // With -t the recipients come from the headers, and with -oi a line with one dot is only text.
  ASSIGN_OR_RETURN(const CommandResult result,
                   RunCommand({.arguments = {kSendmailPath, "-oi", "-t"},
                               .timeout_seconds = timeout_seconds,
                               .input = std::move(message)}));
  return result.succeeded ? absl::OkStatus() : SendmailFailure(result.timed_out, result.errors);
}

}  // namespace jobtop

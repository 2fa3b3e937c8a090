// Writing mail, and handing it to the system's sendmail.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace jobtop {

// The subject and the body can hold any bytes.
struct Mail {
  std::string from;  // Empty leaves the sender to sendmail.
  std::vector<std::string> to;
  std::string subject;
  std::string body;
};

// Accepts only a plain name, or a plain name at a domain. A mail server can take other forms for an
// option, a file or a command.
absl::Status CheckMailAddress(const std::string& address);

// A user's address. `domain` is added unless it is empty or the name has one.
std::string MailAddressOf(const std::string& user, const std::string& domain);

// Returns the message with its headers. Fails if an address does not pass CheckMailAddress.
absl::StatusOr<std::string> MessageOf(const Mail& mail);

// Fails, with the reason, if this host has no way to send mail.
absl::Status CheckSendmail();

// Blocks until sendmail has taken the message, or for `timeout_seconds`. A hardened unit cannot run
// sendmail, so root hands the message to jobtop-mail.socket if that is there.
absl::Status SendMail(const Mail& mail, double timeout_seconds);

}  // namespace jobtop

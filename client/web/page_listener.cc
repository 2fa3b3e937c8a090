#include "client/web/page_listener.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"
#include "common/users.h"

namespace jobtop {
namespace {

bool IsLoopbackAddress(const std::string& host) {
  in_addr address{};
  return host == "::1" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24U == 127);
}

uint16_t BoundPortOf(int listener) {
  sockaddr_in6 address{};  // The port is at the same place in an address of IPv4.
  socklen_t size = sizeof address;
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup, a hang-up must stay without effect.
    struct sigaction action {};
    if (number != SIGHUP ||
        (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN))
      sigaddset(&signals, number);
  }
  return signals;
}

}  // namespace

absl::StatusOr<PageListener> PageListener::Open(const std::string& address) {
  PageListener listener;
  listener.secret_ = RandomToken() + RandomToken();
  if (address.find('/') != std::string::npos) {
    const std::string path(absl::StripPrefix(address, "unix:"));
    ASSIGN_OR_RETURN(listener.unix_, UnixListener::Open(path));
    std::error_code ignored;
    listener.target_ = std::filesystem::absolute(path, ignored).lexically_normal();
    return listener;
  }
  // Port 0 asks for any free one.
  std::string wanted(absl::StripSuffix(address, ":0"));
  if (wanted == "0") wanted.clear();
  if (ParseUnsigned(wanted)) wanted.insert(0, ":");
  HostPort where;
  if (!wanted.empty()) {
    ASSIGN_OR_RETURN(where, ParseHostPort(wanted));
  }
  if (!where.host.empty() && where.host != "localhost") listener.host_ = where.host;
  if (!IsLoopbackAddress(listener.host_))
    return absl::InvalidArgumentError(
        "the pages are served only on 127.0.0.1, ::1 or a Unix socket, because they are not "
        "encrypted; reach them through ssh, or through a proxy with --site");
  ASSIGN_OR_RETURN(listener.tcp_, TcpListener::Open(listener.host_, where.port.value_or(0),
                                                    "choose another port, or leave it to jobtop"));
  RETURN_IF_ERROR(listener.tcp_->status());
  if (listener.host_ == "::1") listener.host_ = "[::1]";
  listener.port_ = BoundPortOf(listener.fd());
  listener.target_ = absl::StrCat(listener.host_, ":", listener.port_);
  return listener;
}

Gate PageListener::GateForOwner(bool sees_all) const {
  return SecretGate(secret_, {.uid = geteuid(), .name = UserName(geteuid()), .sees_all = sees_all});
}

std::string PageListener::url() const {
  return absl::StrCat("http://", host_, ":", port_, "/", secret_, "/");
}

std::string PageListener::Directions() const {
  return EscapeLines(absl::StrCat(
      is_unix() ? "To open that address, first run this on the computer that has your browser:\n"
                : "If your browser is on another computer, first run this there:\n",
      "  ssh -N -L ", host_ == "127.0.0.1" ? "" : host_ + ":", port_, ":", target_, " ",
      UserName(geteuid()), "@", HostName(),
      "\nKeep the address to yourself: whoever has it sees what you see.\n"));
}

void BlockStopSignals() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void AwaitStopSignal() {
  const sigset_t signals = StopSignals();
  TEMP_FAILURE_RETRY(sigwaitinfo(&signals, nullptr));
}

}  // namespace jobtop

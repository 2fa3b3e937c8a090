#include "rpc/tcp_connections.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/clock.h"
#include "common/instruments.h"
#include "common/posix.h"
#include "common/units.h"

namespace jobtop {
namespace {

// A stranger is pushed out only after this time, unless its address has more than a few.
constexpr double kFairChanceSeconds = 2;
constexpr size_t kFewStrangers = 8;

// A stranger gets only refusals. If they pile up unread, each can hold one of gRPC's threads.
constexpr uint32_t kMostUnsentBytes = 8 << 10;

// An address may waste a tenth of a CPU, and may be this far ahead of that.
constexpr double kDebtOfCpuSecond = 10;
constexpr double kMostDebtSeconds = 1;
// A call also costs gRPC time that is not measured, and memory until it is handled.
constexpr double kLeastWasteSeconds = 0.0002;
constexpr double kShortageBarSeconds = 15;
constexpr double kLongestBarSeconds = 60;
constexpr const char* kWasteful = "that address has sent too much that did not authenticate";

// The kernel and gRPC differ in how they write an IPv4 address on an IPv6 socket, and a zone.
std::string PlainAddress(absl::string_view text) {
  return std::string(absl::StripPrefix(text.substr(0, text.find('%')), "::ffff:"));
}

}  // namespace

ino_t SocketInode(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

void NoteRefusedConnection(const std::string& whose, const std::string& cause) {
  constexpr double kQuietSeconds = 60;
  thread_local double quiet_until = 0;
  CountIncident(Incident::kRefusedConnection);
  if (Uptime() < quiet_until) return;
  quiet_until = Uptime() + kQuietSeconds;
  spdlog::warn("refused a connection {}: {} (further ones are not logged for a minute)", whose,
               cause);
}

TcpConnections::Key TcpConnections::KeyOf(const std::string& peer) {
  const std::string text = absl::StrReplaceAll(
      peer, {{"ipv4:", ""}, {"ipv6:", ""}, {"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}});
  const size_t colon = text.rfind(':');
  return {PlainAddress(text.substr(0, colon)), ParseUnsigned32(text.substr(colon + 1)).value_or(0)};
}

bool TcpConnections::IsBarred(const std::string& address, double uptime) const {
  const auto debt = debt_ends_.find(address);
  return debt != debt_ends_.end() && debt->second - uptime > kMostDebtSeconds;
}

bool TcpConnections::IsFull() const {
  return strangers_ >= limits_.strangers || table_.size() >= limits_.connections;
}

const TcpConnections::Strangers& TcpConnections::MostStrangers() const {
  return std::ranges::max_element(strangers_of_address_, {},
                                  [](const auto& entry) {
                                    return std::pair(entry.second.size(),
                                                     ~entry.second.begin()->first);
                                  })
      ->second;
}

bool TcpConnections::HasRoom(double uptime) const {
  const absl::MutexLock lock(&mutex_);
  if (!IsFull() || strangers_ == 0) return true;
  const Strangers& most = MostStrangers();
  return most.size() > kFewStrangers ||
         uptime - most.begin()->second->second.accept_uptime >= kFairChanceSeconds;
}

bool TcpConnections::Add(int fd, const sockaddr_storage& peer, double uptime) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&peer), sizeof peer, host.data(), host.size(),
              port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  const Key key(PlainAddress(host.data()), ParseUnsigned32(port.data()).value_or(0));
  const absl::MutexLock lock(&mutex_);
  if (IsBarred(key.first, uptime)) {
    NoteRefusedConnection("from " + key.first, kWasteful);
    return false;
  }
  // The old one has usually closed. If it has not, their calls could not be told apart.
  if (const auto old = table_.find(key); old != table_.end())
    CutOff(old, "another connection comes from the same port");
  const auto own = strangers_of_address_.find(key.first);
  if (own != strangers_of_address_.end() && own->second.size() >= limits_.strangers_of_address) {
    CutOff(own->second.begin()->second,
           absl::StrCat(limits_.strangers_of_address,
                        " connections from that address have not authenticated"));
  } else if (IsFull() && strangers_ > 0) {
    CutOff(MostStrangers().begin()->second, "it has not authenticated, and its place is needed");
  } else if (IsFull()) {
    NoteRefusedConnection("from " + key.first,
                          absl::StrCat(limits_.connections, " connections are open already"));
    return false;
  }
  const Connection connection{
      .fd = fd, .inode = SocketInode(fd), .serial = ++last_serial_, .accept_uptime = uptime};
  strangers_of_address_[key.first][connection.serial] = table_.emplace(key, connection).first;
  ++strangers_;
  return true;
}

void TcpConnections::Sweep(double uptime) {
  const absl::MutexLock lock(&mutex_);
  std::erase_if(debt_ends_, [uptime](const auto& debt) { return debt.second <= uptime; });
  // Until the table is this large, a closed connection in it keeps nobody out.
  const bool checks_all = table_.size() >= std::min(limits_.of_user, limits_.connections) / 2;
  for (auto next = table_.begin(); next != table_.end();) {
    const auto entry = next++;
    const Connection& connection = entry->second;
    if (!connection.is_stranger && !checks_all) continue;
    if (SocketInode(connection.fd) != connection.inode) {
      Forget(entry);
    } else if (connection.is_stranger) {
      CheckStranger(entry, uptime);
    }
  }
  LimitBytesOfAll();
}

void TcpConnections::FreeMemory(double uptime) {
  const absl::MutexLock lock(&mutex_);
  std::vector<Table::iterator> chosen;
  for (const auto& [address, strangers] : strangers_of_address_) {
    const bool is_heavy = BytesOf(strangers) > limits_.bytes_of_address_when_short;
    // gRPC takes a while to free the calls of a connection that has been cut off.
    if (is_heavy) debt_ends_[address] = std::max(debt_ends_[address], uptime + kShortageBarSeconds);
    for (const auto& [serial, entry] : strangers) {
      if (is_heavy || uptime - entry->second.accept_uptime >= kFairChanceSeconds)
        chosen.push_back(entry);
    }
  }
  for (const Table::iterator entry : chosen)
    CutOff(entry, "it has not authenticated, and jobtopd is short of memory");
}

uint64_t TcpConnections::BytesOf(const Strangers& strangers) {
  uint64_t sum = 0;
  for (const auto& [serial, entry] : strangers) sum += entry->second.received_bytes;
  return sum;
}

void TcpConnections::CheckStranger(Table::iterator entry, double uptime) {
  Connection& connection = entry->second;
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(connection.fd, IPPROTO_TCP, TCP_INFO, &info, &size);
  connection.received_bytes = info.tcpi_bytes_received;
  if (connection.received_bytes > limits_.bytes_of_stranger) {
    CutOff(entry, "it sent too much before it authenticated");
  } else if (IsBarred(entry->first.first, uptime)) {
    CutOff(entry, kWasteful);
  } else if (info.tcpi_notsent_bytes > kMostUnsentBytes) {
    CutOff(entry, "it has not authenticated, and does not read its answers");
  } else if (uptime - connection.accept_uptime >= limits_.stranger_seconds) {
    CutOff(entry, absl::StrCat("it did not authenticate within ", limits_.stranger_seconds, " s"));
  }
}

void TcpConnections::LimitBytesOfAll() {
  const auto bytes_of = [](const Strangers::value_type& stranger) {
    return stranger.second->second.received_bytes;
  };
  while (true) {
    uint64_t total = 0;
    uint64_t most = 0;
    const Strangers* heaviest = nullptr;
    for (const auto& [address, strangers] : strangers_of_address_) {
      const uint64_t sum = BytesOf(strangers);
      total += sum;
      if (sum > most) heaviest = &strangers;
      most = std::max(most, sum);
    }
    if (heaviest == nullptr || total <= limits_.bytes_of_strangers) return;
    CutOff(std::ranges::max_element(*heaviest, {}, bytes_of)->second,
           "it has not authenticated, and its memory is needed");
  }
}

bool TcpConnections::has_strangers() const {
  const absl::MutexLock lock(&mutex_);
  return strangers_ > 0;
}

std::optional<TcpConnections::Caller> TcpConnections::NoteCall(const std::string& peer) {
  const Key key = KeyOf(peer);
  const absl::MutexLock lock(&mutex_);
  const auto entry = table_.find(key);
  if (entry == table_.end()) return std::nullopt;
  const bool had_called = std::exchange(entry->second.has_called, true);
  return Caller{.address = key.first, .is_suspect = had_called && entry->second.is_stranger};
}

void TcpConnections::NoteAuthenticated(const std::string& peer, std::optional<uid_t> user) {
  const Key key = KeyOf(peer);
  const absl::MutexLock lock(&mutex_);
  const auto entry = table_.find(key);
  if (entry == table_.end() || !entry->second.is_stranger) return;
  if (user) {
    if (count_of_user_[*user] >= limits_.of_user) return;
    ++count_of_user_[*user];
  }
  entry->second.user = user;
  RemoveFromStrangers(entry);
}

void TcpConnections::NoteWaste(const std::string& peer, double cpu_seconds, double uptime) {
  const Key key = KeyOf(peer);
  const absl::MutexLock lock(&mutex_);
  double& end = debt_ends_[key.first];
  end =
      std::min(std::max(end, uptime) + std::max(cpu_seconds, kLeastWasteSeconds) * kDebtOfCpuSecond,
               uptime + kLongestBarSeconds);
}

void TcpConnections::CutOff(Table::iterator entry, const std::string& cause) {
  // The owner may close the descriptor at any moment, and its number may then be used again. A copy
  // stays the same socket between the check and the shutdown.
  const UniqueFd copy(fcntl(entry->second.fd, F_DUPFD_CLOEXEC, 0));
  if (SocketInode(copy.get()) == entry->second.inode) {
    // Unlike shutdown(), this also drops what has arrived and is still unread.
    const sockaddr nowhere{.sa_family = AF_UNSPEC};
    if (connect(copy.get(), &nowhere, sizeof nowhere) != 0) shutdown(copy.get(), SHUT_RDWR);
    NoteRefusedConnection("from " + entry->first.first, cause);
  }
  Forget(entry);
}

void TcpConnections::Forget(Table::iterator entry) {
  if (entry->second.is_stranger) RemoveFromStrangers(entry);
  if (const std::optional<uid_t> user = entry->second.user; user && --count_of_user_[*user] == 0)
    count_of_user_.erase(*user);
  table_.erase(entry);
}

void TcpConnections::RemoveFromStrangers(Table::iterator entry) {
  const auto own = strangers_of_address_.find(entry->first.first);
  own->second.erase(entry->second.serial);
  if (own->second.empty()) strangers_of_address_.erase(own);
  entry->second.is_stranger = false;
  --strangers_;
}

}  // namespace jobtop

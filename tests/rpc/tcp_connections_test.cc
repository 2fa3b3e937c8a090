#include "rpc/tcp_connections.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <unistd.h>

#include <deque>

#include "absl/strings/str_cat.h"
#include "common/posix.h"
#include "rpc/listeners.h"
#include "tests/support/fake_clock.h"

namespace jobtop {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Real connections over loopback, on which host N has the address 127.0.0.N.
class TcpConnectionsTest : public testing::Test {
 protected:
  struct Link {
    UniqueFd caller;
    UniqueFd daemon;
    std::string peer;  // As gRPC would name it.
    bool was_added = false;
  };

  Link& Connect(int host) {
    sockaddr_in own{.sin_family = AF_INET};
    own.sin_addr.s_addr = htonl(INADDR_LOOPBACK - 1 + host);
    sockaddr_storage address{};
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    getsockname(listener_->fd(), generic, &size);
    Link& link = links_.emplace_back();
    link.caller.Reset(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    EXPECT_EQ(bind(link.caller.get(), reinterpret_cast<sockaddr*>(&own), sizeof own), 0);
    EXPECT_EQ(connect(link.caller.get(), generic, size), 0);
    WaitReadable(listener_->fd(), absl::ToDoubleSeconds(kTestPatience));
    link.daemon.Reset(accept4(listener_->fd(), generic, &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
    link.peer = absl::StrCat("ipv4:127.0.0.", host, ":",
                             ntohs(reinterpret_cast<sockaddr_in*>(generic)->sin_port));
    link.was_added = table_.Add(link.daemon.get(), address, now_);
    return link;
  }

  // Returns once the bytes have arrived.
  static void Send(const Link& link, size_t bytes) {
    const std::string data(bytes, 'x');
    ASSERT_EQ(write(link.caller.get(), data.data(), bytes), bytes);
    ASSERT_TRUE(WaitReadable(link.daemon.get(), absl::ToDoubleSeconds(kTestPatience)));
  }

  // The positions of the connections that have been cut off, in the order in which they were made.
  std::vector<size_t> CutOff() const {
    std::vector<size_t> positions;
    for (size_t i = 0; i < links_.size(); ++i) {
      pollfd polled{.fd = links_[i].daemon.get(), .events = POLLRDHUP};
      if (poll(&polled, 1, 0) > 0) positions.push_back(i);
    }
    return positions;
  }

  const std::shared_ptr<TcpListener> listener_ = *TcpListener::Open("127.0.0.1", 0, "");
  TcpConnections table_{{.connections = 20,
                         .of_user = 2,
                         .strangers = 16,
                         .strangers_of_address = 12,
                         .bytes_of_stranger = 1000,
                         .bytes_of_strangers = 2000,
                         .bytes_of_address_when_short = 500}};
  std::deque<Link> links_;
  double now_ = 100;
};

TEST_F(TcpConnectionsTest, AnAddressPushesOutOnlyItsOwnStrangers) {
  Connect(2);
  table_.NoteAuthenticated(Connect(1).peer, 7);
  for (int i = 0; i < 14; ++i) Connect(1);
  EXPECT_THAT(CutOff(), ElementsAre(2, 3));
  EXPECT_FALSE(table_.NoteCall(links_[2].peer));
}

TEST_F(TcpConnectionsTest, TheAddressWithTheMostStrangersMakesRoom) {
  for (int i = 0; i < 16; ++i) Connect(i < 6 ? 1 : 2);
  EXPECT_TRUE(table_.HasRoom(now_));
  EXPECT_TRUE(Connect(3).was_added);
  EXPECT_THAT(CutOff(), ElementsAre(6));
}

TEST_F(TcpConnectionsTest, ManyNodesAtOnceWaitAndDoNotPushEachOtherOut) {
  for (int host = 1; host <= 16; ++host) Connect(host);
  EXPECT_FALSE(table_.HasRoom(now_ + 1));
  EXPECT_TRUE(table_.HasRoom(now_ + 2));
  table_.NoteAuthenticated(links_[5].peer, std::nullopt);
  EXPECT_TRUE(table_.HasRoom(now_));
  Connect(17);
  EXPECT_THAT(CutOff(), IsEmpty());
}

TEST_F(TcpConnectionsTest, AuthenticatedConnectionsKeepTheirPlacesUntilTheyClose) {
  for (int i = 0; i < 20; ++i) table_.NoteAuthenticated(Connect(1).peer, std::nullopt);
  EXPECT_FALSE(Connect(2).was_added);
  links_[0].daemon.Reset();
  table_.Sweep(now_ + 1000);
  EXPECT_TRUE(Connect(2).was_added);
  EXPECT_THAT(CutOff(), IsEmpty());
}

TEST_F(TcpConnectionsTest, StrangersAndAUsersExtraConnectionsHaveTenSeconds) {
  for (int i = 0; i < 3; ++i) table_.NoteAuthenticated(Connect(1).peer, 7);
  table_.NoteAuthenticated(Connect(1).peer, 8);
  Connect(1);
  table_.Sweep(now_ + 9);
  EXPECT_THAT(CutOff(), IsEmpty());
  table_.Sweep(now_ + 10);
  EXPECT_THAT(CutOff(), ElementsAre(2, 4));
  EXPECT_FALSE(table_.has_strangers());
}

TEST_F(TcpConnectionsTest, OnlyAStrangerIsCutOffForSendingTooMuch) {
  Send(Connect(1), 1000);
  Send(Connect(1), 1001);
  Send(Connect(1), 1001);
  table_.NoteAuthenticated(links_[2].peer, 7);
  table_.Sweep(now_);
  EXPECT_THAT(CutOff(), ElementsAre(1));
}

TEST_F(TcpConnectionsTest, TheAddressThatHasSentMostGivesUpItsMemory) {
  Send(Connect(1), 900);
  for (const size_t bytes : {400, 500, 400}) Send(Connect(2), bytes);
  table_.Sweep(now_);
  EXPECT_THAT(CutOff(), ElementsAre(2));
}

TEST_F(TcpConnectionsTest, AShortageOfMemorySparesOnlyNewAndModestStrangers) {
  Connect(1);
  table_.NoteAuthenticated(Connect(2).peer, 7);
  now_ += 2;
  Send(Connect(1), 400);
  Send(Connect(2), 300);
  Send(Connect(2), 300);
  table_.Sweep(now_);
  table_.FreeMemory(now_);
  EXPECT_THAT(CutOff(), ElementsAre(0, 3, 4));
  EXPECT_TRUE(Connect(1).was_added);
  EXPECT_FALSE(Connect(2).was_added);
}

TEST_F(TcpConnectionsTest, AnAddressThatWastesCpuTimeIsBarredForAWhile) {
  const std::string peer = Connect(1).peer;
  table_.NoteAuthenticated(Connect(1).peer, 7);
  table_.NoteWaste(Connect(2).peer, 0.05, now_);
  table_.NoteWaste(peer, 0.5, now_);
  table_.Sweep(now_);
  EXPECT_THAT(CutOff(), ElementsAre(0));
  EXPECT_FALSE(Connect(1).was_added);
  EXPECT_TRUE(Connect(2).was_added);
  now_ += 4;
  EXPECT_TRUE(Connect(1).was_added);
}

TEST_F(TcpConnectionsTest, AStrangerThatReadsNothingIsCutOff) {
  const Link& link = Connect(1);
  const std::string data(1 << 16, 'x');
  while (write(link.daemon.get(), data.data(), data.size()) > 0) {
  }
  table_.Sweep(now_);
  EXPECT_THAT(CutOff(), ElementsAre(0));
}

TEST_F(TcpConnectionsTest, ADescriptorThatWasUsedAgainIsLeftAlone) {
  const int number = Connect(1).daemon.get();
  const Link& other = Connect(2);
  table_.NoteAuthenticated(other.peer, 7);
  dup2(other.daemon.get(), number);
  for (int i = 0; i < 12; ++i) Connect(1);
  EXPECT_THAT(CutOff(), IsEmpty());
}

TEST_F(TcpConnectionsTest, OnlyAStrangersLaterCallsAreSuspect) {
  const std::string peer = Connect(3).peer;
  EXPECT_FALSE(table_.NoteCall(peer).value().is_suspect);
  EXPECT_TRUE(table_.NoteCall(peer).value().is_suspect);
  table_.NoteAuthenticated(peer, 7);
  EXPECT_FALSE(table_.NoteCall(peer).value().is_suspect);
  const std::string port = peer.substr(peer.rfind(':'));
  EXPECT_EQ(table_.NoteCall("ipv6:%5B::ffff:127.0.0.3%5D" + port).value().address, "127.0.0.3");
}

}  // namespace
}  // namespace jobtop

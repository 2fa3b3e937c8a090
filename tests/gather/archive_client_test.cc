#include "gather/archive_client.h"

#include <gmock/gmock.h>

#include <atomic>
#include <memory>

#include "absl/strings/str_cat.h"
#include "jobtop/v1/admin_service.grpc.pb.h"
#include "jobtop/v1/archive_service.grpc.pb.h"
#include "rpc/acceptor.h"
#include "rpc/listeners.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {
namespace {

// One of an archive's daemons, which lists jobs 1 to 3 on a page each.
class ArchiveStandIn {
 public:
  explicit ArchiveStandIn(const std::string& socket) : listener_(*UnixListener::Open(socket)) {}

  // After this many pages, calls fail with `failure`.
  std::atomic<int> pages_left = 1000;
  std::atomic<grpc::StatusCode> failure = grpc::FAILED_PRECONDITION;
  std::atomic<int> calls = 0;

 private:
  class Admin final : public v1::AdminService::Service {
    grpc::Status GetStatus(grpc::ServerContext* /*call*/, const v1::GetStatusRequest* /*request*/,
                           v1::GetStatusResponse* /*response*/) override {
      return grpc::Status::OK;
    }
  };

  class Pages final : public v1::ArchiveService::Service {
   public:
    explicit Pages(ArchiveStandIn& daemon) : daemon_(daemon) {}

    grpc::Status ListRuns(grpc::ServerContext* /*call*/, const v1::ListRunsRequest* request,
                          v1::ListRunsResponse* response) override {
      ++daemon_.calls;
      if (daemon_.pages_left-- <= 0) return {daemon_.failure, "it cannot answer"};
      const std::string& token = request->page_token();
      response->add_runs()->mutable_facts()->set_job_id(absl::StrCat(token.size() + 1));
      if (token.size() < 2) response->set_next_page_token(token + "+");
      return grpc::Status::OK;
    }

   private:
    ArchiveStandIn& daemon_;
  };

  const std::unique_ptr<UnixListener> listener_;
  Acceptor acceptor_{{listener_->fd()}, [this](Peer /*peer*/) {
                       Acceptor::Services services;
                       services.push_back(std::make_unique<Admin>());
                       services.push_back(std::make_unique<Pages>(*this));
                       return services;
                     }};
};

class ArchiveClientTest : public testing::Test {
 protected:
  // The ids of the listed jobs, and then any error.
  std::string List() const {
    std::string text;
    const auto listed = client_.ListRuns({}, [&text](const v1::Run& run) {
      text += run.facts().job_id();
      return absl::OkStatus();
    });
    return absl::StrCat(text, listed.status().message());
  }

  ScratchFolder folder_;
  const std::string first_socket_ = folder_.path() / "first";
  const std::string second_socket_ = folder_.path() / "second";
  const Config config_{};
  const ArchiveClient client_{
      {{.name = "first", .socket = first_socket_}, {.name = "second", .socket = second_socket_}},
      config_,
      *CallSeal::Create({})};
};

TEST_F(ArchiveClientTest, AsksTheNextDaemonIfOneIsDown) {
  std::optional<ArchiveStandIn> daemon(second_socket_);
  EXPECT_EQ(List(), "123");
  daemon.emplace(first_socket_);
  EXPECT_EQ(List(), "123");
}

TEST_F(ArchiveClientTest, ListGoesOnFromAnotherDaemonWhenOneLosesItsDatabase) {
  ArchiveStandIn first(first_socket_);
  const ArchiveStandIn second(second_socket_);
  first.pages_left = 1;
  EXPECT_EQ(List(), "123");
  // The daemon that has failed is not tried again for the third page.
  EXPECT_EQ(first.calls, 2);
  EXPECT_EQ(second.calls, 2);
}

TEST_F(ArchiveClientTest, RefusalIsFinal) {
  ArchiveStandIn first(first_socket_);
  const ArchiveStandIn second(second_socket_);
  first.pages_left = 0;
  first.failure = grpc::PERMISSION_DENIED;
  EXPECT_EQ(List(), "the archive on first: it cannot answer");
  EXPECT_EQ(second.calls, 0);
}

TEST_F(ArchiveClientTest, FailureNamesEveryDaemon) {
  ArchiveStandIn first(first_socket_);
  first.pages_left = 0;
  EXPECT_THAT(List(),
              testing::StartsWith("the archive on first: it cannot answer, and on second: "));
}

}  // namespace
}  // namespace jobtop

#include "rpc/parse_limit.h"

#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <cstdint>
#include <memory>

#include "common/clock.h"
#include "rpc/fair_gate.h"
#include "rpc/tcp_connections.h"

namespace jobtop {
namespace {

// A synchronous server makes a call's interceptors, parses its request, runs its handler and sends
// its reply on one thread, in that order.
thread_local std::shared_ptr<void> parse_permit;

class PermitHolder final : public grpc::experimental::Interceptor {
 public:
  PermitHolder(const grpc::ServerContextBase& call, TcpConnections& port)
      : call_(call), port_(port) {
    static FairGate permits(/*places=*/2, /*max_waiting=*/SIZE_MAX);
    ReturnParsePermit();
    parse_permit = permits.Enter("");
  }

  // Sending can block for as long as the caller likes.
  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    using Point = grpc::experimental::InterceptionHookPoints;
    if (parse_permit != nullptr &&
        batch->QueryInterceptionHookPoint(Point::PRE_SEND_INITIAL_METADATA)) {
      ReturnParsePermit();
      port_.NoteWaste(call_.peer(), ThreadCpuSeconds() - start_cpu_seconds_, Uptime());
    }
    batch->Proceed();
  }

 private:
  const grpc::ServerContextBase& call_;
  TcpConnections& port_;
  const double start_cpu_seconds_ = ThreadCpuSeconds();
};

class PermitHolders final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit PermitHolders(TcpConnections& port) : port_(port) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* call) override {
    return new PermitHolder(*call->server_context(), port_);
  }

 private:
  TcpConnections& port_;
};

}  // namespace

void LimitParsing(grpc::ServerBuilder& builder, TcpConnections& port) {
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<PermitHolders>(port));
  builder.experimental().SetInterceptorCreators(std::move(factories));
}

void ReturnParsePermit() { parse_permit = nullptr; }

}  // namespace jobtop

#include "rpc/parse_limit.h"

#include <grpcpp/server_builder.h>
#include <grpcpp/support/server_interceptor.h>

#include <cstdint>
#include <memory>

#include "rpc/fair_gate.h"

namespace jobtop {
namespace {

// A synchronous server makes a call's interceptors, parses its request, runs its handler and sends
// its reply on one thread, in that order.
thread_local std::shared_ptr<void> parse_permit;

class PermitHolder final : public grpc::experimental::Interceptor {
 public:
  PermitHolder() {
    static FairGate permits(/*places=*/2, /*max_waiting=*/SIZE_MAX);
    ReturnParsePermit();
    parse_permit = permits.Enter("");
  }

  // Sending can block for as long as the caller likes.
  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    using Point = grpc::experimental::InterceptionHookPoints;
    if (batch->QueryInterceptionHookPoint(Point::PRE_SEND_INITIAL_METADATA)) ReturnParsePermit();
    batch->Proceed();
  }
};

class PermitHolders final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* /*call*/) override {
    return new PermitHolder;
  }
};

}  // namespace

void LimitParsing(grpc::ServerBuilder& builder) {
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<PermitHolders>());
  builder.experimental().SetInterceptorCreators(std::move(factories));
}

void ReturnParsePermit() { parse_permit = nullptr; }

}  // namespace jobtop

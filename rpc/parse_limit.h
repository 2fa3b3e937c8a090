// A limit on the memory of requests that have been parsed but not yet authenticated.
//
// gRPC parses a request before any handler sees it, and 1 MiB of empty messages parses to more than
// 100 MB. So on a port that strangers can reach, a call needs a permit before it is parsed.
#pragma once

namespace grpc {
class ServerBuilder;
}  // namespace grpc

namespace jobtop {

class TcpConnections;

// Makes each call of the server wait for one of the process's few permits. The call holds it until
// its handler returns it, or else until the call first sends something. In the second
// case its CPU time was wasted, which is reported to `port`. `port` must outlive the server.
void LimitParsing(grpc::ServerBuilder& builder, TcpConnections& port);

// Returns the permit of the call that this thread is handling, if it has one. A handler does that
// as soon as it knows that its request is small or that its caller is authenticated.
void ReturnParsePermit();

}  // namespace jobtop

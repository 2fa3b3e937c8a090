#pragma once

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace jobtop {

// Makes a push, or any message in it, fit to be sent in clear to an archive that is too old for
// TLS.
//
// It removes all text except a fixed list of fields, which hold names and what the scheduler's own
// traffic holds. So text that is added to the records, such as stacks, stays private without
// anybody having to remember it. Figures stay, and so does every record.
void KeepOnlyPublicText(google::protobuf::Message& message);

}  // namespace jobtop

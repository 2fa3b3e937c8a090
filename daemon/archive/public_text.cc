#include "daemon/archive/public_text.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <google/protobuf/unknown_field_set.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "jobtop/v1/stack.pb.h"

namespace jobtop {
namespace {

// Never add a field that can hold a command line, a stack, or the name of a file that a job opened.
bool IsPublicText(const google::protobuf::FieldDescriptor& field) {
  static const std::map<std::string, std::set<std::string>> kFieldsOfMessage = {
      {"Claims", {"account", "cluster", "display_id", "first_host", "name", "queue"}},
      {"Command", {"name"}},
      {"Equipment", {"lost"}},
      {"Event", {"detail"}},
      {"Facts", {"account",    "cancelled_by", "cluster",      "comment", "display_id",
                 "error_path", "gpu_type",     "group",        "hosts",   "job_id",
                 "name",       "output_path",  "qos",          "queue",   "reason",
                 "scheduler",  "script_host",  "shared_hosts", "user",    "work_dir"}},
      {"Gpu", {"model", "node", "uuid"}},
      {"JobRequest", {"layout", "memory_resource", "options"}},
      {"LustreUse", {"busiest_target"}},
      {"NodeInfo", {"name", "version"}},
      {"OomKill", {"command"}},
      {"OperationCount", {"name"}},
      {"Part", {"aliases", "boot_id", "job_id", "node", "scheduler"}},
      {"Phase", {"cpu_command", "memory_command", "second_command"}},
      {"ProcessMemory", {"name"}},
      {"PushRequest", {"bookmark", "cluster", "previous_bookmark", "store_id"}},
      {"RankWork", {"group"}},
      {"Runtime", {"name"}},
      {"Step", {"name"}}};
  const auto fields = kFieldsOfMessage.find(std::string(field.containing_type()->name()));
  return fields != kFieldsOfMessage.end() && fields->second.contains(std::string(field.name()));
}

}  // namespace

void KeepOnlyPublicText(google::protobuf::Message& message) {
  using google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  // A store that a later version wrote can hold fields that this one cannot judge.
  reflection.MutableUnknownFields(&message)->Clear();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING && !IsPublicText(*field))
      reflection.ClearField(&message, field);
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
    // Without their names, stacks say nothing.
    if (field->message_type() == v1::Stacks::descriptor()) {
      reflection.ClearField(&message, field);
      continue;
    }
    if (!field->is_repeated()) {
      KeepOnlyPublicText(*reflection.MutableMessage(&message, field));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i)
      KeepOnlyPublicText(*reflection.MutableRepeatedMessage(&message, field, i));
  }
}

}  // namespace jobtop

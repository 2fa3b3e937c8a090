#include "views/json_values.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace jobtop {
namespace {

// Dumps a value whose first line is already indented. JSON has no newlines within its strings.
std::string DumpNested(const Json& value, const char* newline) {
  std::string text = Dump(value);
  text.pop_back();
  return absl::StrReplaceAll(text, {{"\n", newline}});
}

}  // namespace

double Rounded(double value) { return std::round(value * 1e6) / 1e6; }

void Put(Json& object, const char* key, const std::optional<double>& value) {
  if (value) object[key] = Rounded(*value);
}

void Put(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

void PutNumbers(Json& object, const google::protobuf::Message& message, const std::string& prefix) {
  using google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& access = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->is_repeated()) continue;
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
      object[prefix + std::string(field->name())] = Rounded(access.GetDouble(message, field));
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_UINT64) {
      object[prefix + std::string(field->name())] = access.GetUInt64(message, field);
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_UINT32) {
      object[prefix + std::string(field->name())] = access.GetUInt32(message, field);
    }
  }
}

Json AdviceObject(const v1::Advice& advice) {
  Json object = {{"id", advice.id()}, {"text", advice.text()}, {"directives", Json::array()}};
  for (const std::string& line : advice.directives()) object["directives"].push_back(line);
  Json& change = object["change"] = Json::object();
  PutNumbers(change, advice.change().shape());
  if (advice.change().shape().share_nodes()) change["share_nodes"] = true;
  PutNumbers(change, advice.change());
  return object;
}

std::string Dump(const Json& object, int indent) {
  return object.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

void WriteJson(const Json& object, const std::vector<JsonList>& lists, const TextSink& out) {
  const char* lead = "{";
  for (const auto& item : object.items()) {
    out(absl::StrCat(std::exchange(lead, ","), "\n  ", DumpNested(item.key(), ""), ": "));
    const auto list = std::ranges::find(lists, item.key(), &JsonList::key);
    if (list == lists.end()) {
      out(DumpNested(item.value(), "\n  "));
      continue;
    }
    for (size_t index = 0; index < list->size; ++index)
      out((index == 0 ? "[\n    " : ",\n    ") + DumpNested(list->element(index), "\n    "));
    out(list->size == 0 ? "[]" : "\n  ]");
  }
  out("\n}\n");
}

}  // namespace jobtop

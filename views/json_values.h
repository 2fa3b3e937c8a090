// Helpers that all JSON views share.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "jobtop/v1/advice.pb.h"
#include "views/text_sink.h"

namespace jobtop {

using Json = nlohmann::ordered_json;

// Rounds to six decimals, since digits beyond a microsecond are noise.
double Rounded(double value);

// These two set `key` only if the value is known. Empty text counts as unknown.
void Put(Json& object, const char* key, const std::optional<double>& value);
void Put(Json& object, const char* key, const std::string& text);

// Adds each double and unsigned field that is set in `message`, under its name in the API with
// `prefix` before it. Repeated fields are left out. So a new field in the API is also a new JSON
// key.
void PutNumbers(Json& object, const google::protobuf::Message& message,
                const std::string& prefix = "");

Json AdviceObject(const v1::Advice& advice);

// Writes JSON in ASCII only, so that no text in it can control a terminal. Bytes that are not UTF-8
// become U+FFFD. An indent of -1 puts it all on one line.
std::string Dump(const Json& object, int indent = 2);

// A list whose elements are made one at a time, because a tree of them all would be too large.
struct JsonList {
  const char* key;
  size_t size = 0;
  std::function<Json(size_t index)> element;
};

// Writes what Dump would, if each of `lists` were in `object` under its key. The object must have
// some value under each of those keys, which gives the list its place.
void WriteJson(const Json& object, const std::vector<JsonList>& lists, const TextSink& out);

}  // namespace jobtop

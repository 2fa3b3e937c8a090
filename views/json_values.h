// What the JSON views share.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "jobtop/v1/advice.pb.h"

namespace jobtop {

using Json = nlohmann::ordered_json;

// Digits beyond a microsecond are noise.
double Rounded(double value);

// Each leaves out what is unknown.
void Put(Json& object, const char* key, const std::optional<double>& value);
void Put(Json& object, const char* key, const std::string& text);

// Adds the numbers that `message` knows, under their names in the API.
void PutNumbers(Json& object, const google::protobuf::Message& message,
                const std::string& prefix = "");

Json AdviceObject(const v1::Advice& advice);

// Only ASCII, so that no text can control a terminal. Bytes that are not UTF-8 become U+FFFD.
std::string Dump(const Json& object, int indent = 2);

}  // namespace jobtop

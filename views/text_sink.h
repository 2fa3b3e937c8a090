// Where a view writes text that may be too long to hold in memory.
#pragma once

#include <functional>
#include <string>

#include "absl/strings/string_view.h"

namespace jobtop {

// Receives a view's text piece by piece, in order.
using TextSink = std::function<void(absl::string_view)>;

// Returns all that `write` writes.
inline std::string CollectText(const std::function<void(const TextSink&)>& write) {
  std::string text;
  write([&text](absl::string_view piece) { text.append(piece.data(), piece.size()); });
  return text;
}

}  // namespace jobtop

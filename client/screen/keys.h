#pragma once

#include <string>

#include "client/screen/layout.h"
#include "client/screen/view_state.h"

namespace jobtop {

struct Key {
  enum class Name {
    kText,
    kUp,
    kDown,
    kLeft,
    kRight,
    kPageUp,
    kPageDown,
    kHome,
    kEnd,
    kEnter,
    kEscape,
    kBackspace,
    kClearLine,
    kRedraw
  };

  Name name = Name::kText;
  std::string text;  // One character, in UTF-8.
};

// What a key asks for beyond a change of the state.
enum class Request { kNone, kQuit, kLeave, kOpenJob, kRefresh };

// `screen` is the layout of `state`.
Request HandleKey(const Key& key, const Screen& screen, ViewState& state);

}  // namespace jobtop

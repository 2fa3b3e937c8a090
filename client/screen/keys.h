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
  std::string text;  // For kText, one character in UTF-8.
};

// What the caller must do for a key, beyond showing the changed state.
enum class KeyAction { kNone, kQuit, kLeave, kOpenJob, kRefresh };

// Changes `state` as the key demands. `screen` must be the layout of that state.
KeyAction HandleKey(const Key& key, const Screen& screen, ViewState& state);

}  // namespace jobtop

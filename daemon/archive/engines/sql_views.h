#pragma once

#include <string>

namespace jobtop {

// The statements that make the views through which a site queries a PostgreSQL archive. They are in
// the schema `jobtop`. docs/archive.md documents them, so their names and columns must stay.
std::string SqlViews();

}  // namespace jobtop

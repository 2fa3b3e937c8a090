#pragma once

#include "accounting/format_reader.h"

namespace jobtop {

// Returns the format of the output of `sacct -P`.
AccountingFormat SlurmAccounting();

}  // namespace jobtop

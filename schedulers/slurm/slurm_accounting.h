#pragma once

#include "accounting/format_reader.h"

namespace jobtop {

// Returns the format of the output of sacct, in any of its layouts, and of seff.
AccountingFormat SlurmAccounting();

}  // namespace jobtop

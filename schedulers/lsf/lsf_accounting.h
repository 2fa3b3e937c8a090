#pragma once

#include "accounting/format_reader.h"

namespace jobtop {

// Returns the format of LSF's lsb.acct.
AccountingFormat LsfAccounting();

}  // namespace jobtop

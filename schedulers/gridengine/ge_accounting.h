#pragma once

#include "accounting/format_reader.h"

namespace jobtop {

// Returns the format of Grid Engine's accounting file and the output of `qacct -j`.
AccountingFormat GeAccounting();

}  // namespace jobtop

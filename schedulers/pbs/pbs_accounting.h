#pragma once

#include "accounting/format_reader.h"

namespace jobtop {

// Returns the format of the accounting logs of PBS and Torque.
AccountingFormat PbsAccounting();

}  // namespace jobtop

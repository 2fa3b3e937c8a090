// Energy, the network and Lustre, in words and in JSON.
#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"
#include "views/json_values.h"

namespace jobtop {

// Each of these returns one line of a summary, or "" if there is nothing to say. The text is not
// escaped for a terminal.
std::string EnergyText(const v1::Equipment& equipment);
std::string NetworkText(const v1::Equipment& equipment);

// Returns one line each for reads, writes, metadata and storage targets. With `exact`, totals are
// given in bytes and not rounded.
std::vector<std::string> LustreLines(const v1::LustreUse& use, bool exact);

Json LustreObject(const v1::LustreUse& use);
void PutEquipment(Json& object, const v1::Equipment& equipment, double wall_seconds);

}  // namespace jobtop

// GPUs, energy, the network and Lustre, in words and in JSON.
#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"
#include "views/json_values.h"

namespace jobtop {

// Each of these returns one line of a summary, or "" if there is nothing to say. The text is not
// escaped for a terminal.
std::string GpusText(const v1::Run& run);
std::string EnergyText(const v1::Equipment& equipment);
std::string NetworkText(const v1::Equipment& equipment);

// Returns one line each for reads, writes, metadata and storage targets. With `exact`, totals are
// given in bytes and not rounded.
std::vector<std::string> LustreLines(const v1::LustreUse& use, bool exact);

// A GPU's node and index, as in "n1:0". A GPU whose index is not known is called "unused".
std::string GpuLabel(const v1::Gpu& gpu);

// A table with a row for each GPU, or "" if the run has none.
std::string GpuTable(const v1::Run& run);

Json LustreObject(const v1::LustreUse& use);
void PutEquipment(Json& object, const v1::Equipment& equipment, double wall_seconds);

}  // namespace jobtop

// GPUs, energy, the network and Lustre, in words and in JSON.
#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"
#include "views/json_values.h"

namespace jobtop {

// Each is empty if there is nothing to say. None is escaped.
std::string GpusText(const v1::Run& run);
std::string EnergyText(const v1::Equipment& equipment);
std::string NetworkText(const v1::Equipment& equipment);

// Reads, writes, metadata and targets. With `exact`, totals are in bytes.
std::vector<std::string> LustreLines(const v1::LustreUse& use, bool exact);

// "n1:0", or "unused" for one that has no name.
std::string GpuLabel(const v1::Gpu& gpu);
std::string GpuTable(const v1::Run& run);

Json LustreObject(const v1::LustreUse& use);
void PutEquipment(Json& object, const v1::Equipment& equipment, double wall_seconds);

}  // namespace jobtop

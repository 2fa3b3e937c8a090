// Merges the figures for GPUs, energy and traffic.
#pragma once

#include <optional>
#include <string>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

inline constexpr double kJoulesOfKwh = 3.6e6;

// Clears the field of v1::Meters with this name in the totals, and lists it as lost, so that it
// stays unknown when more is added. A name that is not a field is ignored.
void LoseMeter(const std::string& name, v1::Equipment& equipment);

// True if the field of v1::Meters with this number, such as v1::Meters::kNfsReadBytesFieldNumber,
// is listed as lost.
bool IsMeterLost(const v1::Equipment& equipment, int field_number);

// True if a meter that counts towards EnergyOf is listed as lost.
bool IsEnergyLost(const v1::Equipment& equipment);

// Adds the equipment of one more part to the node's.
void AddEquipmentOfPart(const v1::Equipment& part, v1::RunNode& node);

// Sets the run's equipment from its nodes and its facts.
void AddUpEquipment(v1::Run& run);

// Returns the energy of processors and GPUs in `meters`, which are the equipment's totals (giving
// joules) or its rates (giving watts). The result is empty if neither was measured, or either was
// lost.
std::optional<double> EnergyOf(const v1::Equipment& equipment, const v1::Meters& meters);

}  // namespace jobtop

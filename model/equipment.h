// Merging and judging GPUs, energy and traffic.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A GPU below this mean utilisation did no work.
inline constexpr double kIdleGpuShare = 0.02;
inline constexpr double kJoulesOfKwh = 3.6e6;

// Makes a field of the totals unknown for good.
void LoseMeter(const std::string& name, v1::Equipment& equipment);

// Adds one more stay of the job on the node.
void AddEquipmentOfStay(const v1::Equipment& stay, v1::RunNode& node);

// Sets the run's from its nodes' and its facts.
void AddUpEquipment(v1::Run& run);

// From 0 to 1. Empty unless it was known for half of the run.
std::optional<double> MeanUtilization(const v1::Gpu& gpu, double wall_seconds);

// That of each GPU. Empty unless all are known.
std::vector<double> GpuUtilizations(const v1::Run& run);

bool HasWorkingGpu(const v1::Equipment& equipment);

// Empty if a share of it was lost. For rates, it is in watts.
std::optional<double> EnergyOf(const v1::Equipment& equipment, const v1::Meters& meters);

}  // namespace jobtop

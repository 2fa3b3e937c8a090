// Stretches of a job's time, with what each command used in them. Phases are made from these.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace jobtop {

// A job that keeps fewer CPUs than this busy on a node is idle there.
inline constexpr double kIdleCpusOfPhase = 0.02;

struct Stretch {
  struct Use {
    std::string command;
    double cpu_seconds = 0;
    uint64_t memory_bytes = 0;  // The most that the command's processes held together.
  };

  double start_time = 0;
  double end_time = 0;
  double cpu_seconds = 0;  // This includes the CPU time of commands that `uses` does not name.
  std::vector<Use> uses;   // The most CPU time comes first.
  // If the stretch is a loop of commands that took turns, this is the longest turn. Otherwise 0.
  double longest_turn_seconds = 0;

  double seconds() const { return end_time - start_time; }
  bool IsIdle() const { return cpu_seconds <= kIdleCpusOfPhase * seconds(); }

  // The command with the most CPU time. Empty if the stretch is idle, or if no command is known to
  // have had a tenth of its CPU time.
  absl::string_view Leader() const;

  // Both return null if there is no such command.
  const Use* Find(absl::string_view command) const;
  const Use* LargestInMemory() const;

  // Sorts `uses`, and keeps only the first few, and the one with the most memory.
  void Trim();

  // Makes the stretch go on through `later`.
  void Extend(const Stretch& later);
};

// How differently two stretches shared out their CPU time, from 0 to 1.
double Unlikeness(const Stretch& a, const Stretch& b);

// Adds up things that happened side by side, such as a job's nodes or its commands. Each layer has
// the stretches of one of them. The result has no gaps, and is cut wherever a layer is, except that
// times within `tolerance_seconds` count as one. CPU time is taken to be even within a stretch.
std::vector<Stretch> Overlay(const std::vector<std::vector<Stretch>>& layers,
                             double tolerance_seconds);

}  // namespace jobtop

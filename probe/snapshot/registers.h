// What unwinding needs to know of the processor. Registers have the numbers that DWARF gives them.
#pragma once

#include <array>
#include <cstdint>
#include <map>

namespace jobtop {

using Registers = std::map<int, uint64_t>;  // Only the registers that are known.

#if defined(__x86_64__)
inline constexpr int kFramePointer = 6;
inline constexpr int kStackPointer = 7;
inline constexpr int kProgramCounter = 16;
inline constexpr std::array kCalleeSavedRegisters = {3, 6, 12, 13, 14, 15};
inline constexpr std::array kSystemCallArguments = {5, 4, 1, 10, 8, 9};
// The register for each of perf's numbers in asm/perf_regs.h, or -1 if it is not needed.
inline constexpr std::array kRegisterOfPerf = {0,  3,  2,  1,  4, 5, 6,  7,  16, -1, -1, -1,
                                               -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15};
#elif defined(__aarch64__)
inline constexpr int kFramePointer = 29;
inline constexpr int kStackPointer = 31;
inline constexpr int kProgramCounter = 32;
inline constexpr std::array kCalleeSavedRegisters = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
inline constexpr std::array kSystemCallArguments = {0, 1, 2, 3, 4, 5};
inline constexpr std::array kRegisterOfPerf = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                               11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                               22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};
#else
// No stack is unwound, and only the innermost call of a sleeping thread is found.
inline constexpr int kFramePointer = -1;
inline constexpr int kStackPointer = -2;
inline constexpr int kProgramCounter = -3;
inline constexpr std::array<int, 0> kCalleeSavedRegisters;
inline constexpr std::array<int, 0> kSystemCallArguments;
inline constexpr std::array<int, 0> kRegisterOfPerf;
#endif

}  // namespace jobtop

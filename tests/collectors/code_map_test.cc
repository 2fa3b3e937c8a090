#include "collectors/perf/code_map.h"

#include <gtest/gtest.h>
#include <linux/perf_event.h>

#include <array>
#include <initializer_list>

#include "collectors/perf/clock_event.h"

namespace jobtop {
namespace {

void ExpectKindOfModules(v1::CodeKind kind, std::initializer_list<const char*> names) {
  for (const char* name : names) EXPECT_EQ(KindOfModule(name), kind) << name;
}

TEST(CodeMapTest, KnowsLibrariesByTheirNames) {
  ExpectKindOfModules(v1::CODE_KIND_MPI,
                      {"libmpi.so.40.30.4", "libmpi_gnu_91.so.12", "libmpich.so.12",
                       "libmpifort.so", "libopen-pal.so.40", "mca_btl_vader.so", "libuct_ib.so.0",
                       "libpsm2.so.2", "libpsmx2-fi.so", "libmlx5-rdmav34.so"});
  ExpectKindOfModules(v1::CODE_KIND_OPENMP,
                      {"libgomp-a34b3233.so.1", "libiomp5.so", "libomp.so.5"});
  ExpectKindOfModules(v1::CODE_KIND_GPU,
                      {"libcuda.so.550.54", "libnccl.so.2", "libhsa-runtime64.so.1"});
  ExpectKindOfModules(v1::CODE_KIND_MATHS,
                      {"libm.so.6", "libm-2.28.so", "libopenblas64_p-r0-0cf96a72.3.23.dev.so",
                       "libmkl_avx512.so.2", "libfftw3_mpi.so.3"});
  ExpectKindOfModules(v1::CODE_KIND_SYSTEM, {"libc.so.6", "libc-2.28.so", "ld-linux-aarch64.so.1",
                                             "libevent_core-2.1.so.7", "[vdso]"});
}

TEST(CodeMapTest, SimilarNamesAreTheProgramsOwn) {
  ExpectKindOfModules(
      v1::CODE_KIND_UNSPECIFIED,
      {"libc10.so", "libc++.so.1", "libmpir.so.23", "libcudart.so.12", "libompl.so",
       "ld_matrix.cpython-311.so", "mca.cpython-311.so", "libmpi_test", "a.out", ""});
}

TEST(ClockSampleTest, DamagedRecordIsNeverReadBeyondItsEnd) {
  const auto parse = [](uint64_t abi, uint64_t stack_bytes, size_t words) {
    // The pid and the thread, the ABI, two registers, the stack's size, the stack, and its use.
    const std::array<uint64_t, 8> body = {7, abi, 0, 0x1000, stack_bytes, 1, 2, 999};
    const std::optional<ClockSample> sample = ParseClockSample(
        PERF_RECORD_MISC_KERNEL, {reinterpret_cast<const char*>(body.data()), 8 * words});
    return sample ? std::optional(sample->stack.size()) : std::nullopt;
  };
  EXPECT_EQ(parse(PERF_SAMPLE_REGS_ABI_64, 16, 8), 16);
  EXPECT_EQ(parse(PERF_SAMPLE_REGS_ABI_64, 16, 7), 0);
  EXPECT_EQ(parse(PERF_SAMPLE_REGS_ABI_64, UINT64_MAX, 8), 0);
  EXPECT_EQ(parse(PERF_SAMPLE_REGS_ABI_32, 16, 8), 0);
  EXPECT_EQ(parse(PERF_SAMPLE_REGS_ABI_64, 16, 3), std::nullopt);
  EXPECT_EQ(parse(PERF_SAMPLE_REGS_ABI_NONE, 16, 8), std::nullopt);
}

}  // namespace
}  // namespace jobtop

#include "probe/unwind/function_names.h"

#include <gtest/gtest.h>

namespace jobtop {
namespace {

TEST(FunctionNamesTest, CppNamesLoseTheirTypes) {
  EXPECT_EQ(ReadableFunctionName("_ZN9LAMMPS_NS9PairLJCut7computeEii"),
            "LAMMPS_NS::PairLJCut::compute");
  EXPECT_EQ(ReadableFunctionName("_ZNKSt6vectorIiSaIiEE4sizeEv"), "std::vector::size");
  EXPECT_EQ(ReadableFunctionName("_Z5solveIdESt6vectorIT_SaIS1_EEPFviE"), "solve");
  EXPECT_EQ(ReadableFunctionName("_ZN12_GLOBAL__N_14stepEv.isra.0"), "step");
  EXPECT_EQ(ReadableFunctionName("_Z4nameB5cxx11v"), "name");
  EXPECT_EQ(ReadableFunctionName("_ZZ4mainENKUliE_clEi"), "main::{lambda#1}::operator()");
}

TEST(FunctionNamesTest, OperatorsKeepTheirSigns) {
  EXPECT_EQ(ReadableFunctionName("_ZNSolsEi"), "std::ostream::operator<<");
  EXPECT_EQ(ReadableFunctionName("_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc"),
            "std::operator<<");
  EXPECT_EQ(ReadableFunctionName("_ZN4GridixEm"), "Grid::operator[]");
  EXPECT_EQ(ReadableFunctionName("_Znwm"), "operator new");
  EXPECT_EQ(ReadableFunctionName("_Z14operator_splitv"), "operator_split");
}

TEST(FunctionNamesTest, FortranNamesLoseTheirModulesAndUnderscores) {
  EXPECT_EQ(ReadableFunctionName("__halo_MOD_exchange_halo"), "exchange_halo");
  EXPECT_EQ(ReadableFunctionName("halo_mp_exchange_halo_"), "exchange_halo");
  EXPECT_EQ(ReadableFunctionName("dgemm_"), "dgemm");
  EXPECT_EQ(ReadableFunctionName("MAIN__"), "MAIN__");
}

TEST(FunctionNamesTest, OtherNamesLoseOnlyWhatTheCompilerAdded) {
  EXPECT_EQ(ReadableFunctionName("read@@GLIBC_2.2.5"), "read");
  EXPECT_EQ(ReadableFunctionName("relax._omp_fn.0"), "relax");
  EXPECT_EQ(ReadableFunctionName("_Znot_mangled"), "_Znot_mangled");
  EXPECT_EQ(ReadableFunctionName(""), "");
}

}  // namespace
}  // namespace jobtop

#include "daemon/stacks/shown_frames.h"

#include <gtest/gtest.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "collectors/perf/code_map.h"
#include "model/stacks.h"
#include "probe/unwind/python_frames.h"

namespace jobtop {
namespace {

// `calls` has words of the form FUNCTION@MODULE, the innermost first.
probe::ThreadStack WholeStack(absl::string_view calls) {
  probe::ThreadStack thread;
  thread.set_is_whole(true);
  for (const absl::string_view call : absl::StrSplit(calls, ' ')) {
    const std::pair<std::string, std::string> names = absl::StrSplit(call, '@');
    v1::Frame& frame = *thread.add_frames();
    frame.set_function(names.first);
    frame.set_module(names.second);
    frame.set_kind(KindOfModule(names.second));
  }
  return thread;
}

std::string Chain(const probe::ThreadStack& thread) {
  return absl::StrJoin(ShownFrames(thread), " < ", [](std::string* text, const v1::Frame& frame) {
    text->append(FrameName(frame));
  });
}

std::string ChainInMain(const std::string& calls) {
  return Chain(WholeStack(calls + " main@app @libc.so.6 __libc_start_main@libc.so.6 _start@app"));
}

TEST(ShownFramesTest, RanksInOneMpiCallLookAlikeWhateverItIsDoing) {
  for (const std::string inside :
       {"__poll@libc.so.6 @libevent_core-2.1.so.7 opal_progress@libopen-pal.so.40 ",
        "numa_distance@libnuma.so.1 PMPI_Wait@libmpi.so.40 ", ""})
    EXPECT_EQ(ChainInMain(inside + "PMPI_Allreduce@libmpi.so.40"), "MPI_Allreduce < main");
}

TEST(ShownFramesTest, FortranBindingsHaveTheStandardsName) {
  for (const std::string binding :
       {"ompi_comm_split_f@libmpi_mpifh.so.40", "PMPI_COMM_SPLIT@libmpichfort.so.12",
        "mpi_comm_split_f08@libmpi_usempif08.so.40", "@libmpifort.so.12"})
    EXPECT_EQ(ChainInMain("PMPI_Comm_split@libmpi.so.40 " + binding), "MPI_Comm_split < main");
}

TEST(ShownFramesTest, StaticMpiIsKnownByItsProfilingNamesAlone) {
  EXPECT_EQ(ChainInMain("MPIDI_progress@app PMPI_Barrier@app mpi_setup@app"),
            "MPI_Barrier < mpi_setup < main");
}

TEST(ShownFramesTest, LibrariesShowOnlyTheFunctionThatWasCalled) {
  EXPECT_EQ(ChainInMain("__read@libc.so.6 _IO_file_underflow@libc.so.6 _IO_fread@libc.so.6"),
            "fread < main");
  EXPECT_EQ(ChainInMain("@libc.so.6 @libopenblas.so.0 dgemm@libblas.so.3"), "dgemm < main");
  EXPECT_EQ(ChainInMain("sched_yield@libc.so.6 @libcuda.so.1 cuCtxSynchronize@libcuda.so.1"),
            "cuCtxSynchronize < main");
}

TEST(ShownFramesTest, CallbacksAndOtherLibrariesStay) {
  EXPECT_EQ(ChainInMain("compare@app @libc.so.6 qsort@libc.so.6"), "compare < qsort < main");
  EXPECT_EQ(ChainInMain("__read@libc.so.6 @libhdf5.so.103 @libhdf5.so.103 H5Fopen@libhdf5.so.103"),
            "read < [libhdf5.so.103] < H5Fopen < main");
}

TEST(ShownFramesTest, StandardLibraryShowsOnlyItsOutermostCall) {
  EXPECT_EQ(ChainInMain("less@app std::__introsort_loop@app std::__sort@app std::sort@app"),
            "less < std::sort < main");
}

TEST(ShownFramesTest, StackThatIsCutShortKeepsItsLastFrame) {
  probe::ThreadStack thread = WholeStack("__read@libc.so.6 load@app");
  thread.set_is_whole(false);
  EXPECT_EQ(Chain(thread), "read < load");
}

TEST(ShownFramesTest, PythonFramesReplaceTheInterpreter) {
  probe::ProcessStacks stacks;
  *stacks.add_threads() = WholeStack(
      "sem_wait@libc.so.6 @python3.9 call@_ctypes.so Py_RunMain@python3.9 _start@python3.9");
  EXPECT_FALSE(ApplyPySpyDump(R"([{"frames": 3}])", stacks));
  EXPECT_TRUE(ApplyPySpyDump(R"([
      {"os_thread_id": null, "thread_name": "Thread-1", "frames": []},
      {"os_thread_id": null, "thread_name": "MainThread",
       "frames": [{"name": "wait", "filename": "/home/secret/threading.py", "line": 320}]}])",
                             stacks));
  EXPECT_EQ(Chain(stacks.threads(0)), "sem_wait < wait");
  EXPECT_EQ(ShownFrames(stacks.threads(0)).back().file(), "threading.py");
}

}  // namespace
}  // namespace jobtop

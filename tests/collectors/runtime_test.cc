#include "collectors/procfs/runtime.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "common/units.h"
#include "tests/support/scratch_folder.h"

namespace jobtop {
namespace {

using std::string_literals::operator""s;

TEST(RuntimeTest, IsKnownByItsLibrary) {
  EXPECT_EQ(RuntimeInMaps("7f00-7f10 r-xp 0 fe:00 12 /opt/jdk/lib/server/libjvm.so\n"), "Java");
  EXPECT_EQ(RuntimeInMaps("7f00-7f10 r-xp 0 fe:00 12 /opt/conda/bin/node\n"), "Node.js");
  EXPECT_EQ(RuntimeInMaps("7f00-7f10 r-xp 0 fe:00 12 /usr/bin/node_exporter\n"), "");
}

TEST(RuntimeTest, JavaOptionsOverrideEachOtherAsInTheJvm) {
  const std::string tool = "A=b\0JAVA_TOOL_OPTIONS=-Xms64m -Xmx1G\0"s;
  EXPECT_EQ(ParseJavaHeap("java\0Main\0"s, tool).limit_bytes, kGiB);
  EXPECT_EQ(ParseJavaHeap("java\0Main\0"s, tool).initial_bytes, 64 * kMiB);
  EXPECT_EQ(ParseJavaHeap("java\0-Xmx1g\0-Xmx2048k\0"s, tool).limit_bytes, 2 * kMiB);
  EXPECT_EQ(ParseJavaHeap("java\0-Xmx1g\0"s, "_JAVA_OPTIONS=-XX:MaxHeapSize=4096\0"s).limit_bytes,
            4096);
  EXPECT_FALSE(ParseJavaHeap("java\0Main\0a@b\0"s, tool).names_file);
  EXPECT_TRUE(ParseJavaHeap("java\0@options\0Main\0"s, "").names_file);
  for (const char* bad : {"-Xmx", "-Xmxg", "-Xmx1.5g", "-Xmx99999999999t"})
    EXPECT_EQ(ParseJavaHeap(bad, "").limit_bytes, std::nullopt) << bad;
}

TEST(RuntimeTest, JvmIsIsolatedOnlyIfNothingElseCanHaveSetItsHeap) {
  const ScratchFolder root;
  std::filesystem::create_directory(root.path() / "7");
  std::ofstream(root.path() / "7/maps") << "7f00-7f10 r-xp 0 fe:00 12 /jdk/libjvm.so\n";
  const auto name = [&root](const char* arguments, const char* environment) {
    std::ofstream(root.path() / "7/cmdline") << arguments;
    std::ofstream(root.path() / "7/environ") << environment;
    const auto is_jobs = [](absl::string_view text) { return text == "JOB=1"; };
    return ReadRuntime(**ProcFs::Open(root.path()), 7, is_jobs).value_or(ProcessRuntime()).name;
  };
  EXPECT_EQ(name("Main", "JOB=1"), kJava);
  EXPECT_EQ(name("Main", "A=b"), kIsolatedJava);
  EXPECT_EQ(name("-Xmx1g", "A=b"), kJava);
  EXPECT_EQ(name("@options", "A=b"), kJavaWithOptionsFile);
}

}  // namespace
}  // namespace jobtop

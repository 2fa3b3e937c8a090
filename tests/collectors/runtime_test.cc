#include "collectors/procfs/runtime.h"

#include <gtest/gtest.h>

#include "common/units.h"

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

}  // namespace
}  // namespace jobtop

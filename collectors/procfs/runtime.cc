#include "collectors/procfs/runtime.h"

#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/units.h"

namespace jobtop {
namespace {

// The JVM takes a whole number with an optional k, m, g or t.
std::optional<uint64_t> ParseJavaSize(absl::string_view text) {
  constexpr absl::string_view kUnits = "kmgt";
  if (text.empty()) return std::nullopt;
  const size_t unit = kUnits.find(absl::ascii_tolower(text.back()));
  const size_t shift = unit == absl::string_view::npos ? 0 : 10 * (unit + 1);
  const std::optional<uint64_t> number = ParseUnsigned(text.substr(0, text.size() - (shift > 0)));
  if (!number || *number == 0 || *number > (uint64_t{1} << 56U) >> shift) return std::nullopt;
  return *number << shift;
}

// A later option overrides an earlier one.
void ReadJavaOptions(absl::string_view text, HeapOptions& heap) {
  for (absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(absl::string_view(" \t\n\0", 4)))) {
    if (absl::ConsumePrefix(&word, "-Xmx") || absl::ConsumePrefix(&word, "-XX:MaxHeapSize=")) {
      if (const auto bytes = ParseJavaSize(word)) heap.limit_bytes = bytes;
    } else if (absl::ConsumePrefix(&word, "-Xms") ||
               absl::ConsumePrefix(&word, "-XX:InitialHeapSize=")) {
      if (const auto bytes = ParseJavaSize(word)) heap.initial_bytes = bytes;
    } else if (absl::StartsWith(word, "@") || absl::StartsWith(word, "-XX:VMOptionsFile=") ||
               absl::StartsWith(word, "-XX:Flags=")) {
      heap.names_file = true;
    }
  }
}

}  // namespace

std::string RuntimeInMaps(absl::string_view maps) {
  constexpr auto kMarks =
      std::to_array<std::pair<const char*, const char*>>({{"/libjvm.so", kJava},
                                                          {"/libnode.so", "Node.js"},
                                                          {"/bin/node\n", "Node.js"},
                                                          {"/libcoreclr.so", ".NET"}});
  for (const auto& [mark, name] : kMarks) {
    if (absl::StrContains(maps, mark)) return name;
  }
  return "";
}

HeapOptions ParseJavaHeap(absl::string_view arguments, absl::string_view environment) {
  HeapOptions heap;
  ReadJavaOptions(FindVariable(environment, "JAVA_TOOL_OPTIONS").value_or(""), heap);
  ReadJavaOptions(FindVariable(environment, "JDK_JAVA_OPTIONS").value_or(""), heap);
  ReadJavaOptions(arguments, heap);
  ReadJavaOptions(FindVariable(environment, "_JAVA_OPTIONS").value_or(""), heap);
  return heap;
}

std::optional<ProcessRuntime> ReadRuntime(
    const ProcFs& proc, pid_t pid, absl::FunctionRef<bool(absl::string_view)> is_jobs_environment) {
  const auto read = [&](absl::string_view name) {
    return proc.root().Read(absl::StrCat(pid, "/", name), 4 * kMiB).value_or("");
  };
  ProcessRuntime runtime{.name = RuntimeInMaps(read("maps"))};
  if (runtime.name.empty()) return std::nullopt;
  if (runtime.name != kJava) return runtime;
  const std::string environment = proc.ReadEnvironment(pid);
  runtime.heap = ParseJavaHeap(read("cmdline"), environment);
  if (runtime.heap.limit_bytes) return runtime;
  if (runtime.heap.names_file) {
    runtime.name = kJavaWithOptionsFile;
  } else if (!is_jobs_environment(environment)) {
    // Whatever has dropped the scheduler's variables, such as a container, drops the user's too.
    runtime.name = kIsolatedJava;
  }
  return runtime;
}

}  // namespace jobtop

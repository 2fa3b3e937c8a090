#include "collectors/perf/code_map.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace jobtop {
namespace {

// Whether `name` is one of `stems` with a version or a variant after it. "libmpi" matches
// "libmpi.so.40" and "libmpi_mpifh.so", but not "libmpir.so", which is a maths library.
bool HasStem(absl::string_view name, std::initializer_list<absl::string_view> stems) {
  return std::ranges::any_of(stems, [name](absl::string_view stem) {
    return name.size() > stem.size() && absl::StartsWith(name, stem) &&
           !absl::ascii_isalpha(name[stem.size()]);
  });
}

// A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH", with spaces before the path.
std::optional<CodeMap::Mapping> ParseExecutableMapping(absl::string_view line) {
  const size_t permissions = line.find(' ') + 1;
  if (line.size() < permissions + 4 || line[permissions + 2] != 'x') return std::nullopt;
  const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 5));
  const std::pair<absl::string_view, absl::string_view> range = absl::StrSplit(fields[0], '-');
  CodeMap::Mapping mapping;
  if (fields.size() < 5 || !absl::SimpleHexAtoi(range.first, &mapping.start) ||
      !absl::SimpleHexAtoi(range.second, &mapping.end) ||
      !absl::SimpleHexAtoi(fields[2], &mapping.offset) ||
      !absl::SimpleAtoi(fields[4], &mapping.inode))
    return std::nullopt;
  if (fields.size() > 5) mapping.path = std::string(absl::StripLeadingAsciiWhitespace(fields[5]));
  mapping.kind = KindOfModule(ModuleName(mapping.path));
  return mapping;
}

}  // namespace

absl::string_view ModuleName(absl::string_view path) {
  return absl::StripSuffix(path.substr(path.rfind('/') + 1), " (deleted)");
}

v1::CodeKind KindOfModule(absl::string_view name) {
  if (name == "[vdso]" || name == "[vsyscall]") return v1::CODE_KIND_SYSTEM;
  if (!absl::StrContains(name, ".so")) return v1::CODE_KIND_UNSPECIFIED;
  // These are matched more strictly, because libc10.so is PyTorch's and libc++.so is no part of
  // libc.
  for (const absl::string_view start :
       {"ld-linux", "ld-musl", "ld-2.", "libc.", "libc-2.", "libc.musl"}) {
    if (absl::StartsWith(name, start)) return v1::CODE_KIND_SYSTEM;
  }
  if (HasStem(name, {"libatomic", "libdl", "libevent", "libgcc_s", "libjemalloc", "libnuma",
                     "libpthread", "librt", "libtcmalloc"}))
    return v1::CODE_KIND_SYSTEM;
  // Libfabric's providers end in "-fi.so", and the drivers of libibverbs have "-rdmav".
  if (HasStem(name,
              {"libmpi",   "libmpich",  "libmpichfort", "libmpichcxx",   "libmpifort", "libmpicxx",
               "libmpifh", "libmpl",    "libopen-pal",  "libopen-rte",   "libmca",     "libpmix",
               "libpmi",   "libucp",    "libuct",       "libucs",        "libucm",     "libucc",
               "libhcoll", "libfabric", "libpsm",       "libinfinipath", "libibverbs", "librdmacm",
               "libmlx4",  "libmlx5",   "libefa",       "libcxi",        "libxpmem",   "libsharp",
               "libmxm",   "libpami",   "libportals",   "libugni",       "libdmapp"}) ||
      absl::StartsWith(name, "mca_") || absl::StrContains(name, "-fi.so") ||
      absl::StrContains(name, "-rdmav"))
    return v1::CODE_KIND_MPI;
  if (HasStem(name, {"libgomp", "libiomp", "libomp", "libnvomp", "libcraymp"}))
    return v1::CODE_KIND_OPENMP;
  // NCCL and RCCL do their work on the GPU, while a thread of theirs spins on the CPU.
  if (HasStem(name, {"libcuda", "libnvidia-opencl", "libnccl", "libhsa-runtime", "libhsakmt",
                     "libamdhip", "librccl", "libze_intel_gpu"}))
    return v1::CODE_KIND_GPU;
  if (HasStem(name,
              {"libm",         "libmvec",      "libblas",           "libcblas",     "libopenblas",
               "libopenblasp", "libopenblaso", "libscipy_openblas", "libblis",      "libflexiblas",
               "libatlas",     "liblapack",    "liblapacke",        "libscalapack", "libmkl",
               "libfftw",      "libgsl",       "libgslcblas",       "libsci",       "libarmpl",
               "libflame",     "libimf",       "libsvml",           "libamdlibm",   "libalm",
               "libnvpl",      "libessl",      "libarpack",         "libelpa",      "libsleef",
               "libsatlas",    "libtatlas"}))
    return v1::CODE_KIND_MATHS;
  return v1::CODE_KIND_UNSPECIFIED;
}

bool IsPythonInterpreter(absl::string_view name) {
  return name == "python" || HasStem(name, {"python", "libpython", "platform-python"});
}

CodeMap CodeMap::Parse(absl::string_view maps) {
  CodeMap map;
  for (const absl::string_view line : absl::StrSplit(maps, '\n')) {
    if (std::optional<Mapping> mapping = ParseExecutableMapping(line))
      map.mappings_.push_back(*std::move(mapping));
  }
  std::ranges::sort(map.mappings_, {}, &Mapping::start);
  return map;
}

const CodeMap::Mapping* CodeMap::Find(uint64_t address) const {
  const auto after = std::ranges::upper_bound(mappings_, address, {}, &Mapping::start);
  if (after == mappings_.begin() || address >= std::prev(after)->end) return nullptr;
  return &*std::prev(after);
}

}  // namespace jobtop

#include "schedulers/slurm/slurm_limits.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/units.h"
#include "schedulers/queries.h"
#include "schedulers/slurm/slurm_output.h"

namespace jobtop {
namespace {

// Returns one resource's limit, or 0 if it has none. The list is like "cpu=32,mem=102400", or like
// "cpu=64(8),mem=N(0)" with what is in use. Memory is in MiB.
uint64_t TresLimit(absl::string_view qos, absl::string_view list, absl::string_view resource) {
  const absl::string_view value = SlurmValue(SlurmValue(qos, ' ', list), ',', resource);
  return ParseUnsigned32(value.substr(0, value.find('('))).value_or(0);
}

// Returns the lowest of some limits, among which 0 stands for none.
template <typename Number>
Number Tightest(std::initializer_list<Number> limits) {
  Number tightest = 0;
  for (const Number limit : limits) {
    if (limit > 0 && (tightest == 0 || limit < tightest)) tightest = limit;
  }
  return tightest;
}

void NarrowMaximums(absl::string_view qos, v1::QueueLimits& limits) {
  // What all of a user's or the QOS's jobs may have together also bounds one job.
  const auto of_job = [qos](absl::string_view resource) {
    return Tightest({TresLimit(qos, "MaxTRESPJ", resource), TresLimit(qos, "MaxTRESPU", resource),
                     TresLimit(qos, "MaxTRESPA", resource), TresLimit(qos, "GrpTRES", resource)});
  };
  const double wall = 60.0 * ParseUnsigned32(SlurmValue(qos, ' ', "MaxWallPJ")).value_or(0);
  if (wall > 0) limits.set_max_seconds(Tightest({wall, limits.max_seconds()}));
  if (const auto minutes = static_cast<double>(TresLimit(qos, "MaxTRESMinsPJ", "cpu")); minutes > 0)
    limits.set_max_cpu_seconds(Tightest({60 * minutes, limits.max_cpu_seconds()}));
  if (const uint64_t cpus = of_job("cpu"); cpus > 0)
    limits.set_max_cpus(Tightest<uint64_t>({cpus, limits.max_cpus()}));
  if (const uint64_t cpus = TresLimit(qos, "MaxTRESPN", "cpu"); cpus > 0)
    limits.set_max_cpus_per_node(Tightest<uint64_t>({cpus, limits.max_cpus_per_node()}));
  if (const uint64_t bytes = of_job("mem") * kMiB; bytes > 0)
    limits.set_max_memory_bytes(Tightest({bytes, limits.max_memory_bytes()}));
  if (const uint64_t bytes = TresLimit(qos, "MaxTRESPN", "mem") * kMiB; bytes > 0)
    limits.set_max_memory_per_node_bytes(Tightest({bytes, limits.max_memory_per_node_bytes()}));
}

void NarrowMinimums(absl::string_view qos, v1::QueueLimits& limits) {
  const auto least = [qos](absl::string_view of) { return TresLimit(qos, "MinTRESPJ", of); };
  if (least("node") > limits.min_nodes()) limits.set_min_nodes(least("node"));
  if (least("cpu") > limits.min_cpus()) limits.set_min_cpus(least("cpu"));
  if (least("gres/gpu") > limits.min_gpus()) limits.set_min_gpus(least("gres/gpu"));
  if (least("mem") * kMiB > limits.min_memory_bytes())
    limits.set_min_memory_bytes(least("mem") * kMiB);
}

}  // namespace

absl::StatusOr<v1::QueueLimits> ParseQueueLimits(absl::string_view partition,
                                                 absl::string_view config,
                                                 absl::string_view sizes) {
  if (!absl::StrContains(partition, " MaxTime="))
    return absl::InternalError("the output has no MaxTime");
  std::map<std::string, std::string> site;
  for (const absl::string_view line : absl::StrSplit(config, '\n')) {
    const std::pair<absl::string_view, absl::string_view> entry = absl::StrSplit(line, '=');
    site.emplace(absl::StripAsciiWhitespace(entry.first), absl::StripAsciiWhitespace(entry.second));
  }
  partition = absl::StripAsciiWhitespace(partition);
  // A partition's figure in either form replaces the site's in both.
  const auto memory = [&](const std::string& kind, const char* form) -> std::optional<uint64_t> {
    const auto own = [&](const char* each) {
      return ParseUnsigned32(SlurmValue(partition, ' ', kind + each)).value_or(0);
    };
    const uint32_t mib =
        own("CPU") + own("Node") > 0 ? own(form) : ParseUnsigned32(site[kind + form]).value_or(0);
    return mib > 0 ? std::optional(mib * kMiB) : std::nullopt;
  };
  v1::QueueLimits limits;
  if (const auto bytes = memory("DefMemPer", "CPU"))
    limits.set_default_memory_per_cpu_bytes(*bytes);
  if (const auto bytes = memory("DefMemPer", "Node"))
    limits.set_default_memory_per_node_bytes(*bytes);
  if (const auto bytes = memory("MaxMemPer", "CPU")) limits.set_max_memory_per_cpu_bytes(*bytes);
  uint64_t largest = 0;
  for (const absl::string_view line : absl::StrSplit(sizes, '\n')) {
    const std::pair<absl::string_view, absl::string_view> size = absl::StrSplit(line, ' ');
    largest = std::max(largest, ParseUnsigned32(size.first).value_or(0) * kMiB);
    const uint32_t cpus = ParseUnsigned32(size.second).value_or(0);
    if (cpus > 0 && std::ranges::count(limits.node_cpus(), cpus) == 0) limits.add_node_cpus(cpus);
  }
  if (largest > 0) limits.set_node_memory_bytes(largest);
  const uint64_t most = std::min(memory("MaxMemPer", "Node").value_or(UINT64_MAX),
                                 largest > 0 ? largest : UINT64_MAX);
  if (most < UINT64_MAX) limits.set_max_memory_per_node_bytes(most);
  if (const auto seconds = ParseClockTime(SlurmValue(partition, ' ', "MaxTime")))
    limits.set_max_seconds(*seconds);
  if (const auto nodes = ParseUnsigned32(SlurmValue(partition, ' ', "MinNodes")); nodes > 0U)
    limits.set_min_nodes(*nodes);
  if (const auto cpus = ParseUnsigned32(SlurmValue(partition, ' ', "MaxCPUsPerNode")); cpus > 0U)
    limits.set_max_cpus_per_node(*cpus);
  // Slurm 26.05 says Exclusive in place of the other two.
  const absl::string_view exclusive = SlurmValue(partition, ' ', "Exclusive");
  limits.set_whole_nodes(exclusive == "NODE" || exclusive == "TOPO" ||
                         SlurmValue(partition, ' ', "OverSubscribe") == "EXCLUSIVE" ||
                         SlurmValue(partition, ' ', "ExclusiveTopo") == "YES" ||
                         site["SelectType"] == "select/linear");
  return limits;
}

bool EnforcesQosLimits(absl::string_view config) {
  const std::string enforced = SettingIn(config, "AccountingStorageEnforce");
  return absl::StrContains(enforced, "limits") || absl::StrContains(enforced, "safe");
}

void NarrowToQos(absl::string_view output, absl::string_view name, v1::QueueLimits& limits) {
  for (const absl::string_view line : absl::StrSplit(output, '\n')) {
    if (!absl::StartsWith(line, absl::StrCat("QOS=", name, "("))) continue;
    NarrowMaximums(line, limits);
    NarrowMinimums(line, limits);
  }
}

}  // namespace jobtop

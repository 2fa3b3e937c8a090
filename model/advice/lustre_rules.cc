// Rules about how a job uses Lustre.
#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "common/units.h"
#include "model/advice/rules.h"
#include "model/lustre.h"

namespace jobtop {
namespace {

// True if `count` operations are enough to matter in a run of this length.
bool IsFrequent(const Evidence& evidence, uint64_t count) {
  return count >= 2000 && static_cast<double>(count) >= evidence.wall_seconds;
}

MaybeFinding ManyOpens(const Evidence& evidence) {
  const auto& operations = evidence.run.equipment().lustre().operations();
  const auto opens = std::ranges::find(operations, "open", &v1::OperationCount::name);
  if (opens == operations.end() || !IsFrequent(evidence, opens->count())) return std::nullopt;
  return Finding{
      .text = absl::StrFormat(
          "The job opened files on Lustre %d times (%.0f a second), and had to wait for a server "
          "each time. Keep files open, or pack small files into one large file.",
          opens->count(), static_cast<double>(opens->count()) / evidence.wall_seconds),
      .saving = 0.2};
}

// Returns a finding for the first direction, writes or reads, that `fits`. `fits` is given the
// direction's transfers and their mean size.
template <typename Test>
MaybeFinding FindTransferSize(const Evidence& evidence, Test fits, const char* remedy) {
  const v1::LustreUse& use = evidence.run.equipment().lustre();
  for (const v1::Transfers* each : {&use.writes(), &use.reads()}) {
    if (each->requests() == 0) continue;
    const uint64_t mean = each->bytes() / each->requests();
    if (!fits(*each, mean)) continue;
    return Finding{
        .text = absl::StrFormat("The job's %d %s on Lustre had an average size of %s. %s",
                                each->requests(), each == &use.writes() ? "writes" : "reads",
                                FormatSize(static_cast<double>(mean)), remedy),
        .saving = 0.15};
  }
  return std::nullopt;
}

MaybeFinding SmallIo(const Evidence& evidence) {
  return FindTransferSize(
      evidence,
      [&evidence](const v1::Transfers& each, uint64_t mean) {
        return mean < evidence.settings.small_io_bytes && IsFrequent(evidence, each.requests());
      },
      "Lustre is fastest with 1 MiB or more at a time, so use larger buffers, or the node's local "
      "disk.");
}

MaybeFinding HugeIo(const Evidence& evidence) {
  return FindTransferSize(
      evidence,
      [](const v1::Transfers& each, uint64_t mean) {
        return mean > 32 * kMiB && each.bytes() >= 10 * kGiB;
      },
      "Use pieces of 1 to 32 MiB, which are just as fast and delay other jobs less.");
}

MaybeFinding OneTarget(const Evidence& evidence) {
  const v1::LustreUse& use = evidence.run.equipment().lustre();
  const auto bytes = static_cast<double>(use.busiest_target_bytes());
  if (use.targets() < 2 || bytes < std::max<double>(10 * kGiB, 10 * kMiB * evidence.wall_seconds) ||
      bytes < 0.9 * static_cast<double>(BytesIn(use)))
    return std::nullopt;
  return Finding{
      .text = absl::StrFormat(
          "%s went through just one of Lustre's %d storage targets. To spread large files over "
          "several, run this before you write them: lfs setstripe -c %d FOLDER",
          FormatSize(bytes), use.targets(), std::min(use.targets(), 8U)),
      .saving = 0.15};
}

}  // namespace

std::span<const BehaviourRule> LustreRules() {
  static constexpr auto kRules = std::to_array<BehaviourRule>({{"many-opens", ManyOpens},
                                                               {"small-io", SmallIo},
                                                               {"huge-io", HugeIo},
                                                               {"one-target", OneTarget}});
  return kRules;
}

}  // namespace jobtop

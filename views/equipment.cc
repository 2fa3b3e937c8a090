#include "views/equipment.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/units.h"
#include "common/whole_number.h"
#include "model/equipment.h"
#include "model/lustre.h"
#include "model/report/figure_text.h"
#include "views/gpus.h"

namespace jobtop {
namespace {

// An idle node has some traffic of its own, so less than this is not shown.
constexpr double kLeastShownTraffic = 64 * kMiB;

std::string WithCommas(uint64_t number) {
  std::string text = absl::StrCat(number);
  for (size_t at = text.size(); at > 3; at -= 3) text.insert(at - 3, ",");
  return text;
}

std::string KilowattHours(double joules) {
  const double kwh = joules / kJoulesOfKwh;
  const int digits = kwh > 0 ? std::min(WholeNumber<int>(2 - std::floor(std::log10(kwh))), 6) : 0;
  return absl::StrFormat("%.*f kWh", digits, kwh);
}

std::string TransfersText(const char* verb, const v1::Transfers& each, bool exact) {
  if (each.requests() == 0) return absl::StrCat(verb, " nothing");
  std::string text = absl::StrCat(
      verb, " ", exact ? WithCommas(each.bytes()) + " bytes" : Bytes(each.bytes()), " in ",
      WithCommas(each.requests()), each.requests() == 1 ? " request" : " requests", ", mean ",
      Bytes(each.bytes() / each.requests()));
  if (each.least_bytes() < each.most_bytes())
    absl::StrAppend(&text, " (", ShortSize(true, each.least_bytes()), " to ",
                    ShortSize(true, each.most_bytes()), ")");
  return text;
}

std::string OperationsText(const v1::LustreUse& use) {
  const auto most = std::ranges::max_element(use.operations(), {}, &v1::OperationCount::count);
  if (most == use.operations().end()) return "no metadata operations";
  const uint64_t count = OperationsIn(use);
  return absl::StrCat(WithCommas(count),
                      count == 1 ? " metadata operation" : " metadata operations", ", most often ",
                      most->name(), " (", WithCommas(most->count()), ")");
}

}  // namespace

std::string EnergyText(const v1::Equipment& equipment) {
  const v1::Meters& totals = equipment.totals();
  const std::optional<double> joules = EnergyOf(equipment, totals);
  if (!joules) return IsEnergyLost(equipment) ? "unknown" : "";
  std::string text = absl::StrCat(equipment.partial() ? "at least " : "", KilowattHours(*joules),
                                  " (an estimate)");
  if (!totals.has_cpu_energy_joules()) {
    text += " for the GPUs alone";
  } else if (totals.has_gpu_energy_joules() && *joules > 0) {
    absl::StrAppendFormat(&text, ", %.0f%% of it for GPUs",
                          100 * totals.gpu_energy_joules() / *joules);
  }
  const double grams = equipment.co2_grams();
  if (equipment.has_co2_grams())
    absl::StrAppendFormat(&text, "; %.*f g of CO2", grams < 10 ? 2 : 0, grams);
  return text;
}

std::string NetworkText(const v1::Equipment& equipment) {
  const v1::Meters& totals = equipment.totals();
  std::vector<std::string> phrases;
  const auto add = [&](const char* name, int in_field, double in, int out_field, double out) {
    if (IsMeterLost(equipment, in_field) || IsMeterLost(equipment, out_field)) {
      phrases.push_back(absl::StrCat(name, " unknown"));
    } else if (in + out >= kLeastShownTraffic) {
      phrases.push_back(absl::StrCat(name, " ", FormatSize(in), " in, ", FormatSize(out), " out"));
    }
  };
  add("InfiniBand", v1::Meters::kInfinibandReceivedBytesFieldNumber,
      totals.infiniband_received_bytes(), v1::Meters::kInfinibandSentBytesFieldNumber,
      totals.infiniband_sent_bytes());
  add("Ethernet", v1::Meters::kEthernetReceivedBytesFieldNumber, totals.ethernet_received_bytes(),
      v1::Meters::kEthernetSentBytesFieldNumber, totals.ethernet_sent_bytes());
  add("NFS", v1::Meters::kNfsReadBytesFieldNumber, totals.nfs_read_bytes(),
      v1::Meters::kNfsWriteBytesFieldNumber, totals.nfs_write_bytes());
  if (!equipment.has_lustre())
    add("Lustre", v1::Meters::kLustreReadBytesFieldNumber, totals.lustre_read_bytes(),
        v1::Meters::kLustreWriteBytesFieldNumber, totals.lustre_write_bytes());
  if (phrases.empty()) return "";
  return absl::StrCat(
      equipment.node_shared() ? "traffic of the whole node, other jobs included: " : "",
      equipment.partial() ? "at least " : "", absl::StrJoin(phrases, "; "));
}

std::vector<std::string> LustreLines(const v1::LustreUse& use, bool exact) {
  std::vector<std::string> lines = {TransfersText("read", use.reads(), exact),
                                    TransfersText("wrote", use.writes(), exact),
                                    OperationsText(use)};
  if (use.client_nodes() > 0) {
    lines.push_back(absl::StrCat("counted on the ", FormatCount(use.client_nodes(), "node"),
                                 " that the job had to itself"));
  } else if (BytesIn(use) > 0) {
    lines.push_back(absl::StrFormat(
        "used %d of %s; the busiest had %.0f%% of the bytes", use.targets_used(),
        FormatCount(use.targets(), "storage target"),
        100 * static_cast<double>(use.busiest_target_bytes()) / static_cast<double>(BytesIn(use))));
  }
  return lines;
}

Json LustreObject(const v1::LustreUse& use) {
  // Room is reserved because an ordered object copies every member each time that it grows.
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(16);
  for (const v1::Transfers* each : {&use.reads(), &use.writes()}) {
    const std::string name = each == &use.reads() ? "read_" : "write_";
    object[name + "bytes"] = each->bytes();
    object[name + "requests"] = each->requests();
    if (!each->has_least_bytes()) continue;
    object[name + "least_bytes"] = each->least_bytes();
    object[name + "most_bytes"] = each->most_bytes();
  }
  object["metadata_operations"] = OperationsIn(use);
  Json& operations = object["operations"] = Json::object();
  for (const v1::OperationCount& each : use.operations()) operations[each.name()] = each.count();
  PutNumbers(object, use);
  Put(object, "busiest_target", use.busiest_target());
  return object;
}

void PutEquipment(Json& object, const v1::Equipment& equipment, double wall_seconds) {
  for (const v1::Gpu& gpu : equipment.gpus())
    object["gpus"].push_back(GpuObject(gpu, wall_seconds));
  if (equipment.has_lustre()) object["lustre"] = LustreObject(equipment.lustre());
  if (!equipment.has_totals()) return;
  Put(object, "energy_joules", EnergyOf(equipment, equipment.totals()));
  PutNumbers(object, equipment);
  Json& meters = object["meters"] = {{"node_shared", equipment.node_shared()},
                                     {"partial", equipment.partial()}};
  PutNumbers(meters, equipment.totals());
  if (equipment.has_rates()) PutNumbers(meters["per_second"] = Json::object(), equipment.rates());
  for (const std::string& name : equipment.lost()) meters["lost"].push_back(name);
}

}  // namespace jobtop

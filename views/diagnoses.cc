#include "views/diagnoses.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/units.h"
#include "views/json_values.h"
#include "views/line.h"

namespace jobtop {
namespace {

std::string SeverityName(v1::Severity severity) {
  if (severity == v1::SEVERITY_UNSPECIFIED) return "ok";
  return severity == v1::SEVERITY_ERROR ? "error" : "warning";
}

}  // namespace

void Diagnoses::Add(const std::string& host, const v1::Diagnosis& diagnosis) {
  auto place = entries_.end();
  for (auto each = entries_.begin(); each != entries_.end(); ++each) {
    if (each->diagnosis.check() != diagnosis.check()) continue;
    if (each->diagnosis.found() == diagnosis.found() &&
        each->diagnosis.severity() == diagnosis.severity()) {
      if (each->hosts.back() != host) each->hosts.push_back(host);
      return;
    }
    place = each + 1;
  }
  entries_.insert(place, {diagnosis, {host}});
}

size_t Diagnoses::Count(v1::Severity severity) const {
  return std::ranges::count(entries_, severity,
                            [](const Entry& entry) { return entry.diagnosis.severity(); });
}

std::string Diagnoses::AsText() const {
  constexpr size_t kWidth = 100;
  constexpr size_t kIndent = 22;
  std::string text;
  for (const auto& [diagnosis, hosts] : entries_) {
    text += PlainText(Wrap(Line(SeverityName(diagnosis.severity()))
                               .PadTo(9)
                               .Add(diagnosis.check())
                               .CutTo(kIndent - 1)
                               .PadTo(kIndent),
                           absl::StrCat(CompressHostList(hosts), ": ", diagnosis.found()), kWidth));
    if (diagnosis.severity() == v1::SEVERITY_UNSPECIFIED) continue;
    text += PlainText(Wrap(Line().PadTo(kIndent).Add("Lost: "), diagnosis.loss(), kWidth));
    text += PlainText(Wrap(Line().PadTo(kIndent).Add("Fix:  "), diagnosis.fix(), kWidth));
  }
  return absl::StrCat(text, "\n", FormatCount(Count(v1::SEVERITY_ERROR), "error"), ", ",
                      FormatCount(Count(v1::SEVERITY_WARNING), "warning"), ".\n");
}

std::string Diagnoses::AsJson() const {
  Json findings = Json::array();
  for (const auto& [diagnosis, hosts] : entries_) {
    Json entry = {{"check", diagnosis.check()},
                  {"severity", SeverityName(diagnosis.severity())},
                  {"hosts", hosts},
                  {"found", diagnosis.found()}};
    Put(entry, "loss", diagnosis.loss());
    Put(entry, "fix", diagnosis.fix());
    findings.push_back(std::move(entry));
  }
  return Dump({{"findings", std::move(findings)}});
}

}  // namespace jobtop

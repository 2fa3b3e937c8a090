#include "common/alert_settings.h"

#include <algorithm>

namespace jobtop {
namespace {

AlertRules Overridden(const AlertRules& rules, const AlertOverrides& with) {
  return {.stalled_after_seconds = with.stalled_after_seconds.value_or(rules.stalled_after_seconds),
          .idle_after_seconds = with.idle_after_seconds.value_or(rules.idle_after_seconds),
          .idle_gpus_after_seconds =
              with.idle_gpus_after_seconds.value_or(rules.idle_gpus_after_seconds),
          .memory_percent = with.memory_percent.value_or(rules.memory_percent),
          .exempt = with.exempt.value_or(rules.exempt)};
}

}  // namespace

AlertRules AlertSettings::RulesFor(const std::string& queue, const std::string& qos,
                                   const std::string& user) const {
  AlertRules rules = Overridden({}, general);
  for (const auto& [tables, name] :
       {std::pair(&of_queue, &queue), std::pair(&of_qos, &qos), std::pair(&of_user, &user)}) {
    if (const auto found = tables->find(*name); found != tables->end())
      rules = Overridden(rules, found->second);
  }
  return rules;
}

AlertRules AlertSettings::KeenestRules() const {
  AlertRules keenest = Overridden({}, general);
  for (const auto* tables : {&of_queue, &of_qos, &of_user}) {
    for (const auto& [name, overrides] : *tables) {
      const AlertRules rules = Overridden(keenest, overrides);
      for (const auto threshold :
           {&AlertRules::stalled_after_seconds, &AlertRules::idle_after_seconds,
            &AlertRules::idle_gpus_after_seconds, &AlertRules::memory_percent})
        keenest.*threshold = std::min(keenest.*threshold, rules.*threshold);
    }
  }
  keenest.exempt.clear();
  return keenest;
}

}  // namespace jobtop

#include "views/shortfalls.h"

namespace jobtop {

void PutShortfalls(Json& object, const std::vector<v1::Shortfall>& shortfalls) {
  for (const v1::Shortfall& each : shortfalls) {
    Json entry = {{"id", each.id()}, {"text", each.text()}};
    PutNumbers(entry, each);
    object["shortfalls"].push_back(std::move(entry));
  }
}

}  // namespace jobtop

// The rows of the pages' tables of jobs. web/src/types.ts describes all the pages' data, which is
// no public interface.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/report/live_snapshot.h"
#include "model/strips.h"
#include "views/json_values.h"

namespace jobtop {

// Gives each level a letter, from A for nothing to Z for `full` or more. A dash is unknown.
std::string StripLetters(const Strip& strip, double full);

// The share of some CPUs that did work, given the share that was busy with this usage.
std::optional<double> WorkingShare(std::optional<double> busy_share, const v1::Usage& usage);

// A row for a job of which no more is known than its run and its grade.
Json PlainJobRow(const v1::Run& run, const std::string& grade);

// A row whose warnings say what the nodes noticed, and what the first piece of advice is about.
Json AssessedJobRow(const v1::Run& run, const v1::Assessment& assessment);

Json ExplainedWarnings(const std::vector<LiveWarning>& warnings);

// Makes whole sentences of warnings for standard error, and of the archive's shortfalls.
std::vector<std::string> PageNotes(std::vector<std::string> warnings,
                                   const std::vector<v1::Shortfall>& shortfalls = {});

// Writes `object`, which must have a key, with one more key whose value `write_value` writes.
void WriteWithKey(const Json& object, const char* key, const std::function<void()>& write_value,
                  const TextSink& out);

// The same for the key "rows", whose elements are made one at a time.
void WriteWithRows(const Json& object, size_t count, const std::function<Json(size_t)>& row,
                   const TextSink& out);

}  // namespace jobtop

#include "daemon/records/database.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/status.h"

namespace jobtop {

absl::StatusOr<int64_t> Database::Number(const std::string& sql, const Values& values) {
  int64_t number = 0;
  RETURN_IF_ERROR(Run(sql, values, [&number](const Row& row) { number = row.Integer(0); }));
  return number;
}

absl::Status Database::RunOver(const std::string& sql, const std::vector<Values>& rows,
                               const EachRow& each_row) {
  return RunInBatches(sql, {}, rows, each_row);
}

absl::Status Database::RunForKeys(const std::string& sql, const Values& values,
                                  const std::set<std::string>& keys, const EachRow& each_row) {
  std::vector<Values> rows;
  rows.reserve(keys.size());
  for (const std::string& key : keys) rows.push_back({key});
  return RunInBatches(sql, values, rows, each_row);
}

absl::Status Database::RunInBatches(const std::string& sql, const Values& values,
                                    const std::vector<Values>& rows, const EachRow& each_row) {
  // Lists of only a few lengths keep the prepared statements few. Before 3.32, SQLite allows a
  // statement 999 parameters.
  constexpr size_t kMostValues = 990;
  size_t count = 128;
  for (size_t first = 0; first < rows.size(); first += count) {
    while (count > 1 && (count > rows.size() - first || count * rows[0].size() > kMostValues))
      count /= 2;
    std::string list;
    Values all = values;
    for (size_t i = first; i < first + count; ++i) {
      const char* separator = i == first ? "(?" : "), (?";
      for (const Value& value : rows[i]) {
        all.push_back(value);
        absl::StrAppend(&list, std::exchange(separator, ", ?"), all.size());
      }
    }
    RETURN_IF_ERROR(Run(absl::StrReplaceAll(sql, {{"{}", list + ")"}}), all, each_row));
  }
  return absl::OkStatus();
}

}  // namespace jobtop

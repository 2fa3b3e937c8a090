// Values as several schedulers print them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/subprocess.h"
#include "jobtop/v1/run.pb.h"
#include "model/task_ranges.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// The fields that a scheduler printed for one job, by name.
class JobFields {
 public:
  // Adds a field, and returns its value so that continuation lines can be appended. If the name is
  // there already, the first value is kept, since text that a user chose tends to come later.
  std::string& Add(absl::string_view name, absl::string_view value);

  // These return the value without the spaces around it, or "" if there is no such field.
  absl::string_view operator[](absl::string_view name) const;
  std::string Text(absl::string_view name) const { return std::string((*this)[name]); }

 private:
  std::map<std::string, std::string, std::less<>> values_;
  std::string discarded_;
};

// Parses a number that is finite and not negative.
std::optional<double> ParseAmount(absl::string_view text);

// Parses a duration into seconds. It can be "[[H:]M:]S" with any number of hours, or "H::S" with
// parts left out.
std::optional<double> ParseSpan(absl::string_view text);

// Returns a duration such as "12:00:00", rounded up and with any number of hours.
std::string FormatHours(double seconds);

// Parses a time into seconds since the epoch. It can be a local date and time, or seconds,
// milliseconds or microseconds since the epoch. The result is empty for 0, which means "never".
std::optional<double> ParseMoment(absl::string_view text);

// Parses a size with any unit. A number without a unit is in `bare_unit_bytes`.
std::optional<uint64_t> ParseBytes(absl::string_view text, uint64_t bare_unit_bytes = 1);

// Adds up a job's CPUs on each host, and keeps the hosts in order of first mention.
class HostCpus {
 public:
  // Returns the host's index.
  size_t Add(absl::string_view host, uint32_t cpus);

  // Sets the job's hosts and CPUs. The first host is taken to run the script.
  void Describe(v1::Facts& facts) const;

 private:
  std::vector<std::pair<std::string, uint32_t>> hosts_;
  std::map<std::string, size_t, std::less<>> index_;
};

// Sets the memory of the job's hosts and of its whole allocation, from an amount that is for each
// CPU or for each host, as `form` says.
void SpreadMemory(uint64_t bytes, v1::MemoryForm form, v1::Facts& facts);

// Sets the files of the script's output and errors, either of which may be "" if it is unknown. A
// relative path is taken to be in the job's working directory.
void SetOutputFiles(absl::string_view output, absl::string_view error, v1::Facts& facts);

// Looks up the ids of the jobs' users.
void AddUserIds(std::vector<v1::Facts>& jobs);

// Orders jobs by their numbers, and then by their tasks' numbers.
bool InNumericOrder(const v1::Facts& a, const v1::Facts& b);

// Keeps only the jobs that have not ended, and only those of `uid` if that is given.
void KeepCurrent(std::optional<uid_t> uid, std::vector<v1::Facts>& jobs);

// Converts a shell's exit status, in which 128 is added for a signal, to a status as wait(2) gives
// it.
uint32_t WaitStatusOfShell(uint32_t status);

// Sets the exit code or signal, and a state of completed or failed.
void SetOutcome(uint32_t wait_status, v1::Facts& facts);

// Returns whether a queue's or a host's name can be passed to a command without becoming an option,
// a pattern or another server. A queue's name can come from a job's environment.
bool IsPlainName(absl::string_view name);

// Returns whether a command printed `words`, as output or as an error.
bool Printed(const CommandResult& result, absl::string_view words);

// Returns a parser's error for a state that it does not know. `owner` is empty for a job's state,
// or else a word such as "node".
absl::Status UnknownStateError(absl::string_view state, absl::string_view owner = "");

// Returns an id such as "12", "12[3]" or "12[]" without its leading zeros. The result is empty for
// text of any other form.
std::optional<std::string> ParseBracketId(absl::string_view text);

}  // namespace jobtop

// Values as several schedulers print them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/subprocess.h"
#include "jobtop/v1/run.pb.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// What a scheduler says of one job, by name.
class JobFields {
 public:
  // The first value of a name stands, since text that a user chose tends to come later.
  std::string& Add(absl::string_view name, absl::string_view value);

  // "" if there is none.
  absl::string_view operator[](absl::string_view name) const;
  std::string Text(absl::string_view name) const { return std::string((*this)[name]); }

 private:
  std::map<std::string, std::string, std::less<>> values_;
  std::string discarded_;
};

// Finite, and not negative.
std::optional<double> ParseAmount(absl::string_view text);

// Seconds, or "[[H:]M:]S" with any number of hours, or "H::S" with parts left out.
std::optional<double> ParseSpan(absl::string_view text);

// "12:00:00", with any number of hours.
std::string FormatHours(double seconds);

// A local date and time, or seconds, milliseconds or microseconds since the epoch. Empty for 0.
std::optional<double> ParseMoment(absl::string_view text);

// With any unit, or else in `bare_unit_bytes`.
std::optional<uint64_t> ParseBytes(absl::string_view text, uint64_t bare_unit_bytes = 1);

// Adds to the CPUs of each host, in order of first mention.
class HostCpus {
 public:
  // Returns the host's index.
  size_t Add(absl::string_view host, uint32_t cpus);

  // The first host runs the script.
  void Describe(v1::Facts& facts) const;

 private:
  std::vector<std::pair<std::string, uint32_t>> hosts_;
  std::map<std::string, size_t, std::less<>> index_;
};

// Gives the hosts and the allocation that much memory for each CPU or for each host.
void SpreadMemory(uint64_t bytes, v1::MemoryForm form, v1::Facts& facts);

// Sets the files of the script's output and errors, either of which may be "" if it is unknown. A
// relative path is taken to be in the job's working directory.
void SetOutputFiles(absl::string_view output, absl::string_view error, v1::Facts& facts);

// Looks up the ids of the jobs' users.
void AddUserIds(std::vector<v1::Facts>& jobs);

// By the job's number, and then the task's.
bool InNumericOrder(const v1::Facts& a, const v1::Facts& b);

// Keeps the jobs of `uid`, or of all, that have not ended.
void KeepCurrent(std::optional<uid_t> uid, std::vector<v1::Facts>& jobs);

// A shell's exit status, with 128 added for a signal.
uint32_t WaitStatusOfShell(uint32_t status);

// Sets the exit code or signal, and a state of completed or failed.
void SetOutcome(uint32_t wait_status, v1::Facts& facts);

// Whether a queue's or a host's name can be passed to a command without becoming an option, a
// pattern or another server. A queue's name can come from a job's environment.
bool IsPlainName(absl::string_view name);

// Whether a command printed `words`, as output or as an error.
bool Says(const CommandResult& result, absl::string_view words);

// "12", "12[3]" or "12[]", without leading zeros, from such an id. Empty for anything else.
std::optional<std::string> ParseBracketId(absl::string_view text);

}  // namespace jobtop

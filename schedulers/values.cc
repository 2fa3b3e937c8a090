#include "schedulers/values.h"

#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "common/local_time.h"
#include "common/units.h"
#include "common/users.h"
#include "common/whole_number.h"
#include "model/job_states.h"

namespace jobtop {

std::string& JobFields::Add(absl::string_view name, absl::string_view value) {
  const auto [entry, is_new] = values_.emplace(name, value);
  return is_new ? entry->second : discarded_;
}

absl::string_view JobFields::operator[](absl::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? "" : absl::StripAsciiWhitespace(found->second);
}

std::optional<double> ParseAmount(absl::string_view text) {
  double amount = 0;
  if (!absl::SimpleAtod(text, &amount) || !(amount >= 0 && amount < 1e19)) return std::nullopt;
  return amount;
}

std::optional<double> ParseSpan(absl::string_view text) {
  if (text.empty()) return std::nullopt;
  double seconds = 0;
  int parts = 0;
  for (const absl::string_view part : absl::StrSplit(text, ':')) {
    const std::optional<double> amount = part.empty() ? 0 : ParseAmount(part);
    if (!amount || ++parts > 3) return std::nullopt;
    seconds = 60 * seconds + *amount;
  }
  return seconds;
}

std::string FormatHours(double seconds) {
  const int64_t whole = WholeNumber(std::ceil(seconds));
  return absl::StrFormat("%02d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
}

std::optional<double> ParseMoment(absl::string_view text) {
  if (const std::optional<double> count = ParseAmount(text)) {
    if (*count == 0) return std::nullopt;
    return *count / (*count > 1e14 ? 1e6 : (*count > 1e11 ? 1e3 : 1));
  }
  for (const char* format :
       {"%Y-%m-%dT%H:%M:%E*S", "%a %b %d %H:%M:%S %Y", "%Y-%m-%d %H:%M:%E*S", "%m/%d/%Y %H:%M:%E*S",
        "%b %d %H:%M:%S %Y", "%b %d %H:%M %Y", "%m/%d/%Y %H:%M", "%Y-%m-%d %H:%M",
        "%d.%m.%Y %H:%M:%S", "%d.%m.%Y %H:%M"}) {
    absl::Time time;
    if (!absl::ParseTime(format, text, &time, nullptr)) continue;
    const double seconds = UnixSecondsOfLocalReading(time);
    return seconds > 86400 && std::isfinite(seconds) ? std::optional(seconds) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<uint64_t> ParseBytes(absl::string_view text, uint64_t bare_unit_bytes) {
  constexpr uint64_t kWordBytes = 8;
  absl::ConsumeSuffix(&text, "ytes");
  const bool in_words = absl::ConsumeSuffix(&text, "w");
  const absl::StatusOr<uint64_t> bytes = ParseSize(text, bare_unit_bytes);
  return bytes.ok() ? std::optional(*bytes * (in_words ? kWordBytes : 1)) : std::nullopt;
}

size_t HostCpus::Add(absl::string_view host, uint32_t cpus) {
  const auto [entry, is_new] = index_.emplace(host, hosts_.size());
  if (is_new) hosts_.emplace_back(host, 0);
  hosts_[entry->second].second += cpus;
  return entry->second;
}

void HostCpus::Describe(v1::Facts& facts) const {
  if (hosts_.empty()) return;
  uint32_t total = 0;
  for (const auto& [host, cpus] : hosts_) {
    facts.add_hosts(host);
    facts.add_host_cpus(cpus);
    total += cpus;
  }
  facts.set_script_host(hosts_.front().first);
  facts.mutable_allocation()->set_cpus(total);
}

void SpreadMemory(uint64_t bytes, v1::MemoryForm form, v1::Facts& facts) {
  const bool per_cpu = form == v1::MEMORY_FORM_PER_CPU;
  facts.mutable_request()->set_memory_form(form);
  facts.clear_host_memory_bytes();
  for (const uint32_t cpus : facts.host_cpus())
    facts.add_host_memory_bytes(per_cpu ? bytes * cpus : bytes);
  facts.mutable_allocation()->set_memory_bytes(
      bytes * std::max<uint64_t>(per_cpu ? facts.allocation().cpus() : facts.hosts_size(), 1));
}

void SetOutputFiles(absl::string_view output, absl::string_view error, v1::Facts& facts) {
  const auto whole = [&facts](absl::string_view path) {
    if (path.empty() || path[0] == '/' || facts.work_dir().empty()) return std::string(path);
    return absl::StrCat(absl::StripSuffix(facts.work_dir(), "/"), "/",
                        absl::StripPrefix(path, "./"));
  };
  facts.set_output_path(whole(output));
  facts.set_error_path(whole(error) == facts.output_path() ? "" : whole(error));
}

void AddUserIds(std::vector<v1::Facts>& jobs) {
  std::map<std::string, std::optional<uid_t>> ids;
  for (v1::Facts& facts : jobs) {
    if (facts.has_uid()) continue;
    const auto [entry, is_new] = ids.try_emplace(facts.user());
    if (is_new) entry->second = FindUser(facts.user());
    if (const std::optional<uid_t> uid = entry->second) facts.set_uid(*uid);
  }
}

bool InNumericOrder(const v1::Facts& a, const v1::Facts& b) {
  const auto key = [](absl::string_view id) {
    return std::tuple(std::min(id.find_first_of("[."), id.size()),
                      id.substr(0, id.find_first_of("[.")), id.size(), id);
  };
  return key(a.job_id()) < key(b.job_id());
}

void KeepCurrent(std::optional<uid_t> uid, std::vector<v1::Facts>& jobs) {
  std::erase_if(jobs, [uid](const v1::Facts& facts) {
    return HasEnded(facts.state()) || (uid && (!facts.has_uid() || facts.uid() != *uid));
  });
}

uint32_t WaitStatusOfShell(uint32_t status) {
  return status > 128 && status < 128 + NSIG ? status - 128 : (status & 0xffU) << 8U;
}

void SetOutcome(uint32_t wait_status, v1::Facts& facts) {
  facts.set_state(wait_status == 0 ? v1::JOB_STATE_COMPLETED : v1::JOB_STATE_FAILED);
  if (WIFEXITED(wait_status)) facts.set_exit_code(WEXITSTATUS(wait_status));
  if (WIFSIGNALED(wait_status)) facts.set_exit_signal(WTERMSIG(wait_status));
}

bool IsPlainName(absl::string_view name) {
  return !name.empty() && name[0] != '-' && std::ranges::all_of(name, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-.+", c);
  });
}

bool Printed(const CommandResult& result, absl::string_view words) {
  return absl::StrContains(result.errors, words) || absl::StrContains(result.output, words);
}

absl::Status UnknownStateError(absl::string_view state, absl::string_view owner) {
  return absl::InvalidArgumentError(absl::StrCat("the state '", state.substr(0, 20), "'",
                                                 owner.empty() ? "" : " of a ", owner,
                                                 " is unknown"));
}

std::optional<std::string> ParseBracketId(absl::string_view text) {
  const size_t open = text.find('[');
  const std::optional<uint64_t> number = ParseUnsigned(text.substr(0, open));
  if (!number) return std::nullopt;
  if (open == absl::string_view::npos) return absl::StrCat(*number);
  absl::string_view index = text.substr(open + 1);
  if (!absl::ConsumeSuffix(&index, "]")) return std::nullopt;
  if (index.empty()) return absl::StrCat(*number, "[]");
  const std::optional<uint64_t> task = ParseUnsigned(index);
  return task ? std::optional(absl::StrCat(*number, "[", *task, "]")) : std::nullopt;
}

}  // namespace jobtop

// Reads LSF's lsb.acct.
#include "schedulers/lsf/lsf_accounting.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "accounting/line_reader.h"
#include "common/status.h"
#include "schedulers/lsf/lsf_output.h"
#include "schedulers/lsf/lsf_traits.h"

namespace jobtop {
namespace {

// Reads the words of a record in order. A quote within quotes is doubled.
class LsfWords {
 public:
  explicit LsfWords(absl::string_view text) : rest_(text) {}

  bool is_damaged() const { return is_damaged_; }

  std::string Next() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    is_damaged_ = is_damaged_ || rest_.empty();
    const bool is_quoted = absl::StartsWith(rest_, "\"");
    std::string word;
    size_t i = is_quoted ? 1 : 0;
    for (; i < rest_.size(); ++i) {
      if (rest_[i] == (is_quoted ? '"' : ' ') && (!is_quoted || rest_.substr(++i, 1) != "\""))
        break;
      word += rest_[i];
    }
    rest_.remove_prefix(std::min(i, rest_.size()));
    return word;
  }

  void Skip(uint64_t count) {
    for (; count > 0 && !is_damaged_; --count) Next();
  }

  // Reads the length of a list. A word that is not a number marks the record as damaged.
  uint64_t NextCount() {
    const std::optional<uint32_t> count = ParseUnsigned32(Next());
    is_damaged_ = is_damaged_ || !count;
    return count.value_or(0);
  }

 private:
  absl::string_view rest_;
  bool is_damaged_ = false;
};

// What follows the job's index and memory differs between releases, so it may all be missing.
void ReadLsfTail(LsfWords& words, JobFields& fields) {
  words.Skip(7);
  const std::string reason = words.Next();
  if (reason == "5" || reason == "14" || reason == "16")
    fields.Add("EXIT_REASON",
               reason == "5" ? "TERM_RUNLIMIT" : (reason == "14" ? "TERM_OWNER" : "TERM_MEMLIMIT"));
  words.Skip(14);
  words.Skip(2 * words.NextCount());
  words.Skip(6 * words.NextCount());
  const std::optional<double> limit = ParseAmount(words.Next());
  if (limit && !words.is_damaged()) fields.Add("RUNTIMELIMIT", FormatHours(*limit));
}

absl::StatusOr<v1::Facts> ReadLsfRecord(absl::string_view text) {
  LsfWords words(text);
  JobFields fields;
  // A null name skips a word.
  const auto read = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) fields.Add(name == nullptr ? "" : name, words.Next());
  };
  read({nullptr,     nullptr,           "FINISH_TIME", "JOBID", nullptr,      nullptr,
        "NREQ_SLOT", "SUBMIT_TIME",     "begin",       nullptr, "START_TIME", "USER",
        "QUEUE",     "COMBINED_RESREQ", nullptr,       nullptr, nullptr,      "EXEC_CWD",
        nullptr,     "OUTPUT_FILE",     "ERROR_FILE",  nullptr});
  words.Skip(words.NextCount());
  std::string& hosts = fields.Add("EXEC_HOST", "");
  for (uint64_t count = words.NextCount(); count > 0 && !words.is_damaged(); --count)
    absl::StrAppend(&hosts, ":", words.Next());
  read({"status", nullptr, "JOB_NAME", nullptr, "user time", "system time"});
  words.Skip(18);
  read({"PROJ_NAME", "wait status", nullptr, nullptr, nullptr, "JOBINDEX", "memory"});
  const std::optional<double> end = ParseMoment(fields["FINISH_TIME"]);
  const uint32_t status = ParseUnsigned32(fields["status"]).value_or(0);
  if (words.is_damaged() || !end || status == 0 || !ParseUnsigned(fields["JOBID"]))
    return absl::DataLossError(
        "the record is cut short, or its fields are not in the expected order");
  ReadLsfTail(words, fields);

  constexpr uint32_t kDone = 64;
  fields.Add("STAT", (status & kDone) != 0 ? "DONE" : "EXIT");
  const uint32_t wait_status = ParseUnsigned32(fields["wait status"]).value_or(0);
  fields.Add("EXIT_CODE", absl::StrCat(wait_status > 0xff || wait_status == 0 ? wait_status >> 8U
                                                                              : 128 + wait_status));
  if (!ParseMoment(fields["START_TIME"])) hosts.clear();
  v1::Facts facts = LsfFacts(fields, {}, *end);
  facts.set_end_time(*end);
  if (const auto begin = ParseMoment(fields["begin"]); begin > facts.submit_time())
    facts.set_eligible_time(*begin);
  if (const auto cpus = ParseUnsigned32(fields["NREQ_SLOT"]); cpus > facts.allocation().cpus()) {
    facts.mutable_allocation()->set_cpus(*cpus);
    facts.clear_host_cpus();
  }
  if (const auto user = ParseAmount(fields["user time"]))
    facts.mutable_accounted()->set_cpu_seconds(*user +
                                               ParseAmount(fields["system time"]).value_or(0));
  if (const auto kib = ParseUnsigned(fields["memory"]); kib > 0U)
    facts.mutable_accounted()->set_memory_peak_bytes(*kib * kKiB);
  return facts;
}

class LsfReader final : public FormatReader {
 public:
  explicit LsfReader(const RecordSink& sink) : sink_(sink) {}

  bool Begins(absl::string_view line) override {
    return absl::StartsWith(line, "\"JOB_") || absl::StartsWith(line, "\"EVENT_");
  }

  // A job's script can break a record into lines.
  absl::Status Read(absl::string_view line) override {
    absl::Status status =
        Begins(line) || record_.size() > LineReader::kMaxLineBytes ? EndFile() : absl::OkStatus();
    if (record_.empty() && !Begins(line))
      return absl::DataLossError("the line is not an LSF record");
    absl::StrAppend(&record_, record_.empty() ? "" : "\n", line);
    is_open_ ^= std::ranges::count(line, '"') % 2 != 0;
    if (is_open_) return status;
    const std::string record = std::exchange(record_, "");
    if (!absl::StartsWith(record, "\"JOB_FINISH\"")) return status;
    ASSIGN_OR_RETURN(const v1::Facts facts, ReadLsfRecord(record));
    EmitFacts(facts, kLsfTraits, sink_);
    return status;
  }

  absl::Status EndFile() override {
    record_.clear();
    return std::exchange(is_open_, false)
               ? absl::DataLossError("the record before this line has a quote that is never closed")
               : absl::OkStatus();
  }

 private:
  const RecordSink& sink_;
  std::string record_;
  bool is_open_ = false;
};

std::unique_ptr<FormatReader> MakeLsfReader(const TableLayout& /*layout*/, const RecordSink& sink) {
  return std::make_unique<LsfReader>(sink);
}

}  // namespace

AccountingFormat LsfAccounting() {
  return {.make_readers = {MakeLsfReader}, .log_writers = {"LSF"}};
}

}  // namespace jobtop

#include "collectors/lustre/job_stats.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace jobtop {
namespace {

constexpr absl::string_view kEntryMark = "- job_id:";
constexpr absl::string_view kListMark = "job_stats";
constexpr size_t kNowhere = absl::string_view::npos;
constexpr size_t kMostWrappedBytes = 4096;
// One bit for each of the leading kMetadataOperations, which no storage target counts.
constexpr uint32_t kOnlyMetadataBits = (1U << 11) - 1;
// No real counter comes near this, so sums stay in range.
constexpr uint64_t kLargestCounter = uint64_t{1} << 60;

uint64_t BoundedSum(uint64_t a, uint64_t b) { return std::min(a + b, 4 * kLargestCounter); }

absl::string_view AfterSpaces(absl::string_view text) {
  while (!text.empty() && (text[0] == ' ' || text[0] == '\t')) text.remove_prefix(1);
  return text;
}

absl::string_view FieldText(absl::string_view fields, absl::string_view key) {
  const size_t at = fields.find(key);
  return at == kNowhere ? "" : AfterSpaces(fields.substr(at + key.size()));
}

std::optional<uint64_t> FieldNumber(absl::string_view fields, absl::string_view key) {
  const absl::string_view text = FieldText(fields, key);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const bool is_whole = end != text.end() && (*end == ',' || *end == ' ' || *end == '}');
  if (error != std::errc() || !is_whole || number > kLargestCounter) return std::nullopt;
  return number;
}

std::string Unquoted(absl::string_view id) {
  id = AfterSpaces(id);
  if (id.size() < 2 || id.front() != '"' || id.back() != '"') return std::string(id);
  id = id.substr(1, id.size() - 2);
  std::string plain;
  return absl::CUnescape(id, &plain) ? plain : std::string(id);
}

void AddTransferCounters(const TransferCounters& other, TransferCounters& total) {
  total.requests = BoundedSum(total.requests, other.requests);
  total.bytes = BoundedSum(total.bytes, other.bytes);
  total.least_bytes = std::min(total.least_bytes, other.least_bytes);
  total.most_bytes = std::max(total.most_bytes, other.most_bytes);
}

}  // namespace

void LustreCounters::Add(const LustreCounters& other) {
  AddTransferCounters(other.reads, reads);
  AddTransferCounters(other.writes, writes);
  std::ranges::transform(operations, other.operations, operations.begin(), BoundedSum);
}

bool LustreCounters::FellFrom(const LustreCounters& earlier) const {
  return reads.requests < earlier.reads.requests || reads.bytes < earlier.reads.bytes ||
         writes.requests < earlier.writes.requests || writes.bytes < earlier.writes.bytes ||
         !std::ranges::equal(operations, earlier.operations, std::greater_equal());
}

JobStatsParser::JobStatsParser(std::string source, Handlers handlers)
    : source_(std::move(source)), handlers_(std::move(handlers)) {
  entry_.target = source_;
}

void JobStatsParser::Add(absl::string_view line) {
  line = absl::StripTrailingAsciiWhitespace(AfterSpaces(line));
  if (line.empty()) return;
  if (!unfinished_.empty()) {
    const std::string start = std::exchange(unfinished_, {});
    if (!absl::StrContains(line, '{') && line[0] != '-' && !absl::StrContains(line, kListMark))
      return AddCounter(absl::StrCat(start, line));
    is_damaged_ = true;
  }
  if (absl::ConsumePrefix(&line, kEntryMark)) return BeginEntry(Unquoted(line));
  if (!absl::StrContains(line, '{')) return AddOtherLine(line);
  // A summary for one job leaves its id out.
  if (absl::ConsumePrefix(&line, "-")) BeginEntry(heading_id_);
  AddCounter(AfterSpaces(line));
}

void JobStatsParser::AddOtherLine(absl::string_view line) {
  if (absl::StartsWith(line, "snapshot_time") || absl::StartsWith(line, "elapsed_time")) return;
  if (absl::StartsWith(line, "start_time")) {
    entry_.start_time.assign(line.data(), line.size());
  } else if (const size_t mark = line.find(kListMark); mark != kNowhere) {
    BeginList(line, mark);
  } else if (const size_t equals = line.find('='); equals != kNowhere) {
    EndEntry();
    if (absl::StartsWithIgnoreCase(line, "job id")) heading_id_ = Unquoted(line.substr(equals + 1));
  }
}

void JobStatsParser::BeginList(absl::string_view line, size_t mark) {
  if (line.back() != ':' && line.back() != '=') return;
  EndEntry();
  const bool is_named = mark > 0;
  if (std::exchange(was_just_named_, is_named) && !is_named) return;
  ++lists_;
  is_metadata_list_.reset();
  entry_.target = lists_ == 1 ? source_ : absl::StrCat(source_, " #", lists_);
  if (!is_named) return;
  absl::string_view name = line.substr(0, mark - 1);
  is_metadata_list_ = absl::ConsumePrefix(&name, "mdt.");
  absl::ConsumePrefix(&name, "obdfilter.");
  entry_.target = std::string(name);
  if (!*is_metadata_list_) handlers_.storage_target(entry_.target);
}

void JobStatsParser::BeginEntry(std::string id) {
  EndEntry();
  ++entries_;
  in_entry_ = true;
  was_just_named_ = false;
  entry_.id = std::move(id);
  entry_.start_time.clear();
  entry_.counters = {};
  counters_seen_ = 0;
  is_damaged_ = false;
}

void JobStatsParser::EndEntry() {
  if (!std::exchange(unfinished_, {}).empty()) is_damaged_ = true;
  if (!std::exchange(in_entry_, false)) return;
  if (is_damaged_) return handlers_.damage(entry_);
  if (counters_seen_ == 0) return;
  entry_.is_metadata = is_metadata_list_.value_or((counters_seen_ & kOnlyMetadataBits) != 0);
  if (!entry_.is_metadata) entry_.counters.operations = {};
  handlers_.entry(entry_);
}

void JobStatsParser::AddCounter(absl::string_view line) {
  // A mail or a terminal can wrap a line anywhere.
  if (line.back() != '}' && line.size() < kMostWrappedBytes &&
      !absl::StrContains(line, kEntryMark)) {
    unfinished_ = std::string(line);
    return;
  }
  const size_t colon = line.find(':');
  if (line.back() == '}' && colon != kNowhere &&
      (!in_entry_ || ParseCounter(line.substr(0, colon), line.substr(colon))))
    return;
  is_damaged_ = true;
  // The next entry can start within a line that was cut.
  if (const size_t mark = line.find(kEntryMark); mark != kNowhere)
    BeginEntry(Unquoted(line.substr(mark + kEntryMark.size())));
}

bool JobStatsParser::ParseCounter(absl::string_view name, absl::string_view fields) {
  const bool is_read = name == "read_bytes" || name == "read";
  const bool is_transfer = is_read || name == "write_bytes" || name == "write";
  size_t index = kMetadataOperations.size() + (is_read ? 0 : 1);
  if (!is_transfer) {
    index = std::ranges::find(kMetadataOperations, name) - kMetadataOperations.begin();
    if (index == kMetadataOperations.size()) return true;
  } else if (!absl::StartsWith(FieldText(fields, "unit:"), "bytes")) {
    // The same names have counted bytes, and later microseconds.
    return !absl::EndsWith(name, "_bytes");
  }
  if ((counters_seen_ & (1U << index)) != 0) {
    // These are the counters of a neighbour that has lost its id.
    EndEntry();
    handlers_.damage({});
    return true;
  }
  counters_seen_ |= 1U << index;
  const std::optional<uint64_t> samples = FieldNumber(fields, "samples:");
  if (samples.value_or(0) == 0) return samples.has_value();
  if (!is_transfer) {
    entry_.counters.operations[index] = *samples;
    return true;
  }
  const std::optional<uint64_t> sum = FieldNumber(fields, "sum:");
  const std::optional<uint64_t> least = FieldNumber(fields, "min:");
  const std::optional<uint64_t> most = FieldNumber(fields, "max:");
  if (!sum || !least || !most || *least > *most || *sum / *samples / 2 > *most) return false;
  (is_read ? entry_.counters.reads : entry_.counters.writes) =
      TransferCounters{*samples, *sum, *least, *most};
  return true;
}

absl::string_view JobNumberIn(absl::string_view id) {
  if (absl::ConsumePrefix(&id, "SLURM_JOB")) absl::ConsumePrefix(&id, "_");
  id = id.substr(0, id.find_first_of(".:@"));
  const bool is_number =
      !id.empty() && absl::ascii_isdigit(id[0]) && id.find_first_not_of("0123456789[]") == kNowhere;
  return is_number ? id : "";
}

}  // namespace jobtop

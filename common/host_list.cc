#include "common/host_list.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kMaxHostBytes = 255;
constexpr size_t kNone = absl::string_view::npos;

absl::Status TooManyHosts() {
  return absl::InvalidArgumentError(absl::StrCat("it names more than ", kMaxHosts, " hosts"));
}

std::string Padded(uint64_t number, size_t width) {
  return absl::StrFormat("%0*d", static_cast<int>(width), number);
}

// Expands the "01-03,07" between brackets.
absl::StatusOr<std::vector<std::string>> ExpandRanges(absl::string_view ranges) {
  std::vector<std::string> numbers;
  for (const absl::string_view range : absl::StrSplit(ranges, ',')) {
    const size_t dash = range.find('-');
    const absl::string_view first_text = range.substr(0, dash);
    const std::optional<uint32_t> first = ParseUnsigned32(first_text);
    const auto last = dash == kNone ? first : ParseUnsigned32(range.substr(dash + 1));
    if (!first || !last || *last < *first || first_text.size() > kMaxHostBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", range, "' is not a range from low to high, such as 1-4"));
    }
    if (numbers.size() + (*last - *first) >= kMaxHosts) return TooManyHosts();
    for (uint64_t n = *first; n <= *last; ++n) numbers.push_back(Padded(n, first_text.size()));
  }
  return numbers;
}

bool IsHostCharacter(char c) { return absl::ascii_isalnum(c) || absl::StrContains("-._:%", c); }

absl::StatusOr<std::vector<std::string>> ExpandPattern(absl::string_view pattern) {
  if (absl::StartsWith(pattern, "[") && pattern.find(':') < pattern.find(']')) {
    return std::vector<std::string>{std::string(pattern)};
  }
  std::vector<std::string> names = {""};
  while (!pattern.empty()) {
    const absl::string_view literal = pattern.substr(0, pattern.find('['));
    if (!std::all_of(literal.begin(), literal.end(), IsHostCharacter) ||
        names.back().size() + literal.size() > kMaxHostBytes) {
      return absl::InvalidArgumentError(absl::StrCat("'", literal, "' is not a host name"));
    }
    pattern.remove_prefix(literal.size());
    std::vector<std::string> numbers = {""};
    if (!pattern.empty()) {
      const size_t close = pattern.find(']');
      if (close == kNone) return absl::InvalidArgumentError("a '[' is not closed");
      ASSIGN_OR_RETURN(numbers, ExpandRanges(pattern.substr(1, close - 1)));
      pattern.remove_prefix(close + 1);
    }
    if (names.size() * numbers.size() > kMaxHosts) return TooManyHosts();
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers) {
        longer.push_back(absl::StrCat(name, literal, number));
      }
    }
    names = std::move(longer);
  }
  return names;
}

// Splits at commas and white space outside brackets.
std::vector<absl::string_view> SplitPatterns(absl::string_view list) {
  std::vector<absl::string_view> patterns;
  bool in_brackets = false;
  size_t start = 0;
  for (size_t i = 0; i <= list.size(); ++i) {
    if (i == list.size() || (!in_brackets && (list[i] == ',' || absl::ascii_isspace(list[i])))) {
      if (i > start) patterns.push_back(list.substr(start, i - start));
      start = i + 1;
    } else if (list[i] == '[' || list[i] == ']') {
      in_brackets = list[i] == '[';
    }
  }
  return patterns;
}

struct NumberedHost {
  absl::string_view prefix;
  absl::string_view digits;
  std::optional<uint32_t> number;  // Empty if the host cannot join a range.
};

NumberedHost SplitNumber(absl::string_view host) {
  const size_t prefix = host.find_last_not_of("0123456789") + 1;
  NumberedHost split{.prefix = host.substr(0, prefix), .digits = host.substr(prefix)};
  if (!absl::StrContains(host, ':')) split.number = ParseUnsigned32(split.digits);
  return split;
}

// Formats the "01-03,07" of hosts that share a prefix.
std::string JoinRanges(const std::vector<NumberedHost>& hosts) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < hosts.size(); first = ++last) {
    while (last + 1 < hosts.size() &&
           hosts[last + 1].digits ==
               Padded(uint64_t{*hosts[last].number} + 1, hosts[first].digits.size())) {
      ++last;
    }
    ranges.emplace_back(hosts[first].digits);
    if (last > first) absl::StrAppend(&ranges.back(), "-", hosts[last].digits);
  }
  return absl::StrJoin(ranges, ",");
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ExpandHostList(absl::string_view list) {
  std::vector<std::string> hosts;
  absl::flat_hash_set<std::string> seen;
  size_t named = 0;
  for (const absl::string_view pattern : SplitPatterns(list)) {
    absl::StatusOr<std::vector<std::string>> names = ExpandPattern(pattern);
    if (names.ok() && (named += names->size()) > kMaxHosts) names = TooManyHosts();
    if (!names.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "cannot read the host list '", list.substr(0, 60), "': ", names.status().message()));
    }
    for (std::string& name : *names) {
      if (seen.insert(name).second) hosts.push_back(std::move(name));
    }
  }
  return hosts;
}

std::string FirstHost(absl::string_view list) {
  std::string host;
  for (size_t i = 0; i < list.size() && list[i] != ','; ++i) {
    if (list[i] != '[') {
      host += list[i];
      continue;
    }
    const absl::string_view range = list.substr(i + 1);
    absl::StrAppend(&host, range.substr(0, range.find_first_of(",-]")));
    i = std::min(list.find(']', i), list.size());
  }
  return host;
}

std::string CompressHostList(const std::vector<std::string>& hosts) {
  std::vector<std::string> patterns;
  for (size_t next = 0; next < hosts.size();) {
    std::vector<NumberedHost> group = {SplitNumber(hosts[next++])};
    for (; group[0].number && next < hosts.size(); ++next) {
      const NumberedHost host = SplitNumber(hosts[next]);
      if (!host.number || host.prefix != group[0].prefix) break;
      group.push_back(host);
    }
    patterns.push_back(group.size() == 1
                           ? hosts[next - 1]
                           : absl::StrCat(group[0].prefix, "[", JoinRanges(group), "]"));
  }
  return absl::StrJoin(patterns, ",");
}

absl::StatusOr<HostPort> ParseHostPort(absl::string_view text) {
  const auto bad = [text] {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not an address; write HOST, HOST:PORT or :PORT"));
  };
  absl::string_view host = text;
  absl::string_view rest;
  if (absl::StartsWith(text, "[")) {
    const size_t close = text.find(']');
    if (close == kNone) return bad();
    host = text.substr(1, close - 1);
    rest = text.substr(close + 1);
  } else if (const size_t colon = text.find(':'); colon != kNone && colon == text.rfind(':')) {
    host = text.substr(0, colon);
    rest = text.substr(colon);
  }
  if (text.empty() || !std::all_of(host.begin(), host.end(), IsHostCharacter)) return bad();
  HostPort address{.host = std::string(host)};
  if (rest.empty()) return address;
  const std::optional<uint32_t> port = ParseUnsigned32(rest.substr(1));
  if (rest[0] != ':' || !port || *port > UINT16_MAX) return bad();
  address.port = static_cast<uint16_t>(*port);
  return address;
}

}  // namespace jobtop

#include <unistd.h>

#include <algorithm>
#include <set>

#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "accounting/line_reader.h"
#include "client/commands/commands.h"
#include "client/output.h"
#include "common/status.h"
#include "model/lustre.h"
#include "views/lustre_ranking.h"

namespace jobtop {
namespace {

constexpr size_t kMostLustreWarnings = 20;

class LustreDigest {
 public:
  explicit LustreDigest(std::optional<std::string> job_id) : job_id_(std::move(job_id)) {}

  absl::Status Read(const std::string& path) {
    const std::string name = path == "-" ? "standard input" : path;
    ASSIGN_OR_RETURN(const std::unique_ptr<LineReader> lines, LineReader::Open(path));
    const JobStatsParser::Handlers handlers{
        .entry = [this](const JobStatsEntry& entry) { Add(entry); },
        .damage =
            [&](const JobStatsEntry& entry) {
              Skip(absl::StrCat(name, ": the entry", entry.id.empty() ? "" : " of " + entry.id,
                                " that ends by line ", lines->line_number(), " is damaged"));
            },
        .storage_target = [this](const std::string& target) { targets_.insert(target); }};
    JobStatsParser parser(name, handlers);
    // pdsh and clush mix their hosts' lines, each after its host's name.
    std::map<std::string, JobStatsParser> parser_of_host;
    while (const std::optional<absl::string_view> line = lines->Next()) {
      const size_t colon = parser.saw_job_stats() ? absl::string_view::npos : line->find(": ");
      const std::string host(colon == absl::string_view::npos ? "" : line->substr(0, colon));
      if (parser_of_host.contains(host) ||
          (!host.empty() && absl::StrContains(line->substr(colon), "job_stats"))) {
        parser_of_host.try_emplace(host, host, handlers).first->second.Add(line->substr(colon + 2));
      } else {
        parser.Add(*line);
      }
    }
    parser.Finish();
    for (auto& [host, each] : parser_of_host) each.Finish();
    if (!lines->status().ok())
      return absl::UnavailableError(
          absl::StrCat("cannot read ", name, ": ", lines->status().message()));
    if (parser.saw_job_stats() || !parser_of_host.empty()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        name + " has no job_stats; on Lustre's servers, run: lctl get_param '*.*.job_stats'");
  }

  // The most bytes first, and then the most metadata operations.
  RankedJobs Rank() const {
    if (damaged_ > kMostLustreWarnings)
      PrintWarnings(
          {absl::StrCat(damaged_ - kMostLustreWarnings, " more damaged entries were skipped")});
    RankedJobs jobs;
    for (const auto& entry : jobs_) jobs.push_back(&entry);
    std::ranges::sort(jobs, [](const auto* a, const auto* b) {
      if (a->second.bytes() != b->second.bytes()) return a->second.bytes() > b->second.bytes();
      const uint64_t of_a = a->second.operations();
      const uint64_t of_b = b->second.operations();
      return of_a != of_b ? of_a > of_b : a->first < b->first;
    });
    return jobs;
  }

  size_t targets() const { return targets_.size(); }
  uint64_t skipped() const { return damaged_; }

 private:
  void Skip(const std::string& why) {
    if (++damaged_ <= kMostLustreWarnings) PrintWarnings({why + ", so it was skipped"});
  }

  void Add(const JobStatsEntry& entry) {
    if (!seen_
             .insert(absl::Hash<std::pair<absl::string_view, absl::string_view>>()(
                 {entry.target, entry.id}))
             .second)
      return Skip(absl::StrCat(entry.target, " has a second entry for ", entry.id));
    if (!entry.is_metadata) targets_.insert(entry.target);
    if (!job_id_) return jobs_[entry.id].Add(entry.target, entry.counters);
    const absl::string_view number = JobNumberIn(*job_id_);
    if (entry.id == *job_id_ || (!number.empty() && JobNumberIn(entry.id) == number))
      jobs_[*job_id_].Add(entry.target, entry.counters);
  }

  const std::optional<std::string> job_id_;
  absl::node_hash_map<std::string, LustreTally> jobs_;
  std::set<std::string> targets_;
  absl::flat_hash_set<size_t> seen_;
  uint64_t damaged_ = 0;
};

}  // namespace

absl::Status LustreCommand(const ClientOptions& options) {
  std::vector<std::string> paths = options.lustre.paths;
  if (paths.empty() && isatty(STDIN_FILENO) != 0)
    return absl::InvalidArgumentError(
        "there is nothing to read; name files that hold Lustre's job_stats, or pipe the text in");
  if (paths.empty()) paths = {"-"};
  LustreDigest digest(options.job_id);
  for (const std::string& path : paths) RETURN_IF_ERROR(digest.Read(path));
  RankedJobs jobs = digest.Rank();
  if (jobs.empty() && options.job_id)
    return absl::NotFoundError("the input has no readable entry for job " + *options.job_id);
  const size_t limit = options.lustre.limit;
  if (limit > 0 && jobs.size() > limit) jobs.resize(limit);
  if (options.format == Format::kJson)
    return Print(RankingJson(jobs, digest.targets(), digest.skipped()));
  return Print(RankingText(jobs, digest.targets(), OutputWidth()) +
               (digest.skipped() > 0 ? "Entries were skipped, so totals may be too low.\n" : ""));
}

}  // namespace jobtop

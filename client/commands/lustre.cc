#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "accounting/line_reader.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/format_option.h"
#include "common/status.h"
#include "model/lustre.h"
#include "views/lustre_ranking.h"

namespace jobtop {
namespace {

constexpr size_t kMostLustreWarnings = 20;

struct LustreOptions {
  std::vector<std::string> paths;
  std::optional<std::string> job_id;
  std::optional<uint32_t> limit;
  Format format = Format::kText;
};

void DeclareLustre(OptionList& list, LustreOptions& options) {
  list.SetArguments({"FILE", OptionList::Arguments::Count::kAny,
                     "Name the files that hold the text, gzipped or not. Without any, standard "
                     "input is read."},
                    options.paths);
  list.AddText({"--job", "JOBID",
                "Shows only this job, and adds up all the forms of its id, such as 12 and "
                "12.server."},
               options.job_id);
  list.AddValue({"--limit", "N", "Shows at most this many jobs."}, ParseCount, options.limit);
  AddFormatOption(list, BasicFormats(), options.format);
  list.AddUnused("--config", "FILE");
  list.AddUnused("--nodes", "LIST");
  list.AddUnused("--socket", "PATH");
}

// Adds up the entries of job_stats for each job, over all targets and all files.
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
    // pdsh and clush interleave the lines of several hosts, and start each with the host's name.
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

  // Orders the jobs by bytes and then by metadata operations, the largest first. The result points
  // into this digest.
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
  absl::flat_hash_set<size_t> seen_;  // A hash of the target and the id of each entry.
  uint64_t damaged_ = 0;
};

absl::Status RunLustre(const LustreOptions& options) {
  std::vector<std::string> paths = options.paths;
  if (paths.empty() && isatty(STDIN_FILENO) != 0)
    return absl::InvalidArgumentError(
        "there is nothing to read; name files that hold Lustre's job_stats, or pipe the text in");
  if (paths.empty()) paths = {"-"};
  LustreDigest digest(options.job_id);
  for (const std::string& path : paths) RETURN_IF_ERROR(digest.Read(path));
  RankedJobs jobs = digest.Rank();
  if (jobs.empty() && options.job_id)
    return absl::NotFoundError("the input has no readable entry for job " + *options.job_id);
  if (options.limit && jobs.size() > *options.limit) jobs.resize(*options.limit);
  if (options.format == Format::kJson)
    return Print(RankingJson(jobs, digest.targets(), digest.skipped()));
  return Print(RankingText(jobs, digest.targets(), OutputWidth()) +
               (digest.skipped() > 0 ? "Entries were skipped, so totals may be too low.\n" : ""));
}

}  // namespace

const Subcommand kLustreCommand = {
    .name = "lustre",
    .summary = "Ranks jobs by the load that they put on a Lustre file system.",
    .details =
        "It reads the text that \"lctl get_param '*.*.job_stats'\" prints on Lustre's servers, and "
        "needs no daemon.",
    .set_up = WithOptions<LustreOptions, DeclareLustre, RunLustre>,
};

}  // namespace jobtop

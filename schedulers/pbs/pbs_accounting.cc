// Reads the accounting logs of PBS and Torque. Large sites have millions of records, so the common
// case copies nothing.
#include "schedulers/pbs/pbs_accounting.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/units.h"
#include "schedulers/pbs/pbs_ending.h"
#include "schedulers/pbs/pbs_facts.h"

namespace jobtop {
namespace {

using View = absl::string_view;

// A line of the form "MM/DD/YYYY HH:MM:SS;TYPE;ID;TEXT", perhaps after the file name that grep
// adds.
struct PbsLine {
  View type, id, text;
};

std::optional<PbsLine> SplitPbsLine(View line) {
  constexpr size_t kStampBytes = 19;
  const size_t first = line.find(';');
  if (first == View::npos || first < kStampBytes || line[first - 3] != ':' ||
      line[first - 14] != '/')
    return std::nullopt;
  const size_t second = line.find(';', first + 1);
  const size_t third = second == View::npos ? second : line.find(';', second + 1);
  if (third == View::npos) return std::nullopt;
  return PbsLine{line.substr(first + 1, second - first - 1),
                 line.substr(second + 1, third - second - 1), line.substr(third + 1)};
}

// Calls `handle` with each name and value. Torque does not quote, so the words after a space in a
// value are lost.
template <typename Handler>
void ForEachAttribute(View text, Handler handle) {
  for (size_t at = 0; at < text.size();) {
    size_t end = std::min(text.find(' ', at), text.size());
    const size_t equals = text.substr(at, end - at).find('=');
    if (equals != View::npos) {
      const size_t start = at + equals + 1;
      const bool is_quoted = start < end && (text[start] == '"' || text[start] == '\'');
      const size_t close = is_quoted ? text.find(text[start], start + 1) : View::npos;
      handle(text.substr(at, equals), close == View::npos
                                          ? text.substr(start, end - start)
                                          : text.substr(start + 1, close - start - 1));
      if (close != View::npos) end = close;
    }
    at = end + 1;
  }
}

// Removes the number at the start of `text`, and returns it.
std::optional<uint64_t> ConsumeNumber(View& text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  text.remove_prefix(end - text.begin());
  return error == std::errc() ? std::optional(number) : std::nullopt;
}

// QuickSpan and QuickBytes are faster than ParseSpan and ParseBytes for the forms that logs have.
std::optional<double> QuickSpan(View text) {
  double seconds = 0;
  do {
    const std::optional<uint64_t> part = ConsumeNumber(text);
    if (!part) return std::nullopt;
    seconds = 60 * seconds + static_cast<double>(*part);
  } while (absl::ConsumePrefix(&text, ":"));
  return text.empty() || text[0] == '.' ? std::optional(seconds) : std::nullopt;
}

uint64_t QuickBytes(View text) {
  View unit = text;
  const uint64_t number = ConsumeNumber(unit).value_or(0);
  if (unit == "kb" || unit == "mb" || unit == "gb")
    return number * (unit[0] == 'k' ? kKiB : (unit[0] == 'm' ? kMiB : kGiB));
  return text.empty() ? 0 : ParseBytes(text).value_or(0);
}

// The attributes of one record that a usage report needs.
struct PbsValues {
  View user, group, account, project, queue, ctime, etime, start, end, exec_host, exit_status;
  View ncpus, nodect, nodes, select, limit, mem, pmem, cput, walltime, used_mem, cgroup_messages;
  View mppwidth, mppdepth, mppnppn, ngpus, exec_gpus, energy, energy_used;

  void Set(View name, View value) {
    View* target = absl::ConsumePrefix(&name, "Resource_List.")
                       ? Requested(name)
                       : (absl::ConsumePrefix(&name, "resources_used.") ? Used(name) : Other(name));
    // A job's name comes after its user and group but before the other attributes, and can hold
    // text such as "end=1". So the first user and group count, and the last of anything else.
    if (target != nullptr && (target->empty() || (target != &user && target != &group)))
      *target = value;
  }

 private:
  View* Requested(View name) {
    if (name == "walltime") return &limit;
    if (name == "mem") return &mem;
    if (name == "pmem") return &pmem;
    if (name == "ncpus") return &ncpus;
    if (name == "nodect") return &nodect;
    if (name == "nodes") return &nodes;
    if (name == "ngpus") return &ngpus;
    if (name == "mppwidth") return &mppwidth;
    if (name == "mppdepth") return &mppdepth;
    if (name == "mppnppn") return &mppnppn;
    return name == "select" ? &select : nullptr;
  }

  View* Used(View name) {
    if (name == "cput") return &cput;
    if (name == "mem") return &used_mem;
    if (name == "energy") return &energy;
    if (name == "energy_used") return &energy_used;
    if (name == "diag_messages") return &cgroup_messages;
    return name == "walltime" ? &walltime : nullptr;
  }

  View* Other(View name) {
    if (name == "user") return &user;
    if (name == "group") return &group;
    if (name == "queue") return &queue;
    if (name == "ctime") return &ctime;
    if (name == "etime") return &etime;
    if (name == "start") return &start;
    if (name == "end") return &end;
    if (name == "account") return &account;
    if (name == "project") return &project;
    if (name == "exec_host") return &exec_host;
    if (name == "exec_gpus") return &exec_gpus;
    return name == "Exit_status" ? &exit_status : nullptr;
  }
};

// Returns "ann" for "requestor=ann@login1".
View RequestorIn(View text) {
  return absl::ConsumePrefix(&text, "requestor=") ? text.substr(0, text.find_first_of("@ ")) : "";
}

v1::Facts FactsOfPbsLine(const PbsLine& line, const PbsEnding& ending, const std::string& deleter) {
  JobFields fields;
  fields.Add("id", line.id);
  fields.Add("job_state", "F");
  ForEachAttribute(line.text, [&fields](View name, View value) {
    static constexpr std::array<std::pair<View, View>, 4> kInQstat = {
        {{"user", "euser"},
         {"group", "egroup"},
         {"jobname", "Job_Name"},
         {"account", "Account_Name"}}};
    const auto* other = std::ranges::find(kInQstat, name, &std::pair<View, View>::first);
    fields.Add(other == kInQstat.end() ? name : other->second, value);
  });
  v1::Facts facts = PbsFacts(fields, 0);
  facts.clear_exit_code();
  facts.clear_exit_signal();
  SetPbsOutcome(ending, facts);
  if (facts.state() == v1::JOB_STATE_CANCELLED) facts.set_cancelled_by(deleter);
  return facts;
}

class PbsReader final : public FormatReader {
 public:
  explicit PbsReader(const RecordSink& sink) : sink_(sink) {}

  bool Begins(View line) override { return SplitPbsLine(line).has_value(); }

  // Only the last figure, the wall time, shows that the record of a job that ran is whole.
  bool LooksCut(View text) const override {
    const std::optional<PbsLine> line = SplitPbsLine(text);
    if (!line || line->type != "E") return false;
    PbsValues values;
    ForEachAttribute(line->text, [&values](View name, View value) { values.Set(name, value); });
    const View wall = values.walltime;
    if (wall.empty()) return values.exit_status.empty() || absl::StrContains(text, " resources_");
    const bool is_clock = std::ranges::count(wall, ':') == 2 && wall.rfind(':') + 3 <= wall.size();
    const bool uses_clocks = absl::StrContains(values.cput, ':') || absl::StrContains(wall, ':');
    return wall.end() == text.end() && uses_clocks && !is_clock;
  }

  absl::Status Read(View text) override {
    const std::optional<PbsLine> line = SplitPbsLine(text);
    if (!line) return absl::DataLossError("the line is not a PBS record");
    // Only the D record, which comes before the job's end, tells qdel from a failure. A job that is
    // deleted while it waits has no end, so its id is forgotten when a later job starts with it.
    if (line->type == "D") deleted_.emplace(line->id, RequestorIn(line->text));
    if (line->type == "S") RemoveDeleter(line->id);
    // An array has a record of its own, after its tasks'.
    if ((line->type != "E" && line->type != "R") || absl::StrContains(line->id, "[]"))
      return absl::OkStatus();
    PbsValues values;
    ForEachAttribute(line->text, [&values](View name, View value) { values.Set(name, value); });
    if (line->type == "R" && values.end.empty()) return absl::OkStatus();

    JobRecord record{.job_id = line->id,
                     .id_without_server = line->id.substr(0, line->id.find('.')),
                     .user = values.user,
                     .group = values.group,
                     .account = values.account,
                     .queue = values.queue};
    if (record.account.empty() && values.project != "_pbs_project_default")
      record.account = values.project;
    if (absl::Status status = AddTimes(values, record); !status.ok()) return status;
    AddResources(values, record);
    const std::optional<std::string> deleter =
        line->type == "E" ? RemoveDeleter(line->id) : std::nullopt;
    const PbsEnding ending = EndingOf(*line, values, deleter.has_value());
    record.state = StateOf(ending);
    // Torque gives status 0 to a job that never started.
    if (record.start_time == 0 && record.wall_seconds == 0 &&
        record.state == v1::JOB_STATE_COMPLETED)
      record.state = v1::JOB_STATE_ENDED;
    record.fault = GuessFault(record);
    sink_(record, [&] { return FactsOfPbsLine(*line, ending, deleter.value_or("")); });
    return absl::OkStatus();
  }

 private:
  static absl::Status AddTimes(const PbsValues& values, JobRecord& record) {
    const std::optional<double> end = QuickSpan(values.end);
    const std::optional<double> start = values.start.empty() ? 0 : QuickSpan(values.start);
    const std::optional<double> wall = QuickSpan(values.walltime);
    record.cpu_seconds = QuickSpan(values.cput);
    if (values.user.empty() || !end || !start || (*start > 0 && *end < 1e8))
      return absl::DataLossError("the record's user, start or end is missing or damaged");
    if ((!wall && !values.walltime.empty()) || (!record.cpu_seconds && !values.cput.empty()))
      return absl::DataLossError("the record's cput or walltime is not a duration");
    record.start_time = *start;
    record.end_time = *end;
    record.submit_time = QuickSpan(values.ctime).value_or(0);
    record.eligible_time = QuickSpan(values.etime).value_or(record.submit_time);
    record.wall_seconds = wall.value_or(*start > 0 ? std::max(*end - *start, 0.0) : 0);
    record.time_limit_seconds = QuickSpan(values.limit).value_or(0);
    return absl::OkStatus();
  }

  void AddResources(PbsValues& values, JobRecord& record) {
    record.gpus = CountPbsGpus(values.ngpus, values.exec_gpus, values.nodes);
    record.energy_joules = PbsEnergyJoules(values.energy, values.energy_used);
    hosts_.clear();
    ForEachExecHost(values.exec_host, [this, &record](View host, uint32_t cpus) {
      record.cpus += cpus;
      if (hosts_.empty() || hosts_.back() != host) hosts_.push_back(host);
    });
    std::ranges::sort(hosts_);
    record.nodes = std::unique(hosts_.begin(), hosts_.end()) - hosts_.begin();
    if (hosts_.empty()) {
      record.nodes = ConsumeNumber(values.nodect).value_or(1);
      View per_node = values.nodes.substr(std::min(values.nodes.find("ppn="), values.nodes.size()));
      record.cpus =
          record.nodes *
          (absl::ConsumePrefix(&per_node, "ppn=") ? ConsumeNumber(per_node).value_or(1) : 1);
    }
    record.cpus = std::max<uint32_t>(record.cpus, ConsumeNumber(values.ncpus).value_or(0));
    record.memory_limit_bytes =
        values.mem.empty() ? QuickBytes(values.pmem) * record.cpus : QuickBytes(values.mem);
    record.memory_peak_bytes = QuickBytes(values.used_mem);
    if (values.mppwidth.empty()) return;
    const CraySize size = ParseCraySize(values.mppwidth, values.mppdepth, values.mppnppn);
    if (size.cpus <= record.cpus) return;
    // PBS has measured only the node that ran the script.
    record.cpus = size.cpus;
    record.nodes = size.nodes;
    record.cpu_seconds.reset();
    record.memory_peak_bytes = 0;
  }

  std::optional<std::string> RemoveDeleter(View id) {
    if (deleted_.empty()) return std::nullopt;
    auto entry = deleted_.extract(id);
    return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
  }

  static PbsEnding EndingOf(const PbsLine& line, const PbsValues& values, bool was_deleted) {
    PbsEnding ending{.is_torque = values.select.empty(),
                     .was_deleted = was_deleted,
                     .was_rerun = line.type == "R",
                     .cgroup_messages = values.cgroup_messages};
    int status = 0;
    if (std::from_chars(values.exit_status.begin(), values.exit_status.end(), status).ec ==
        std::errc())
      ending.exit_status = status;
    return ending;
  }

  static v1::JobState StateOf(const PbsEnding& ending) {
    if (ending.exit_status == 0 && !ending.was_deleted && !ending.was_rerun)
      return v1::JOB_STATE_COMPLETED;
    v1::Facts facts;
    SetPbsOutcome(ending, facts);
    return facts.state();
  }

  const RecordSink& sink_;
  std::vector<View> hosts_;
  // Who ran qdel, for each id with a D record and no end yet.
  absl::flat_hash_map<std::string, std::string> deleted_;
};

std::unique_ptr<FormatReader> MakePbsReader(const TableLayout& /*layout*/, const RecordSink& sink) {
  return std::make_unique<PbsReader>(sink);
}

}  // namespace

AccountingFormat PbsAccounting() {
  return {.make_readers = {MakePbsReader}, .log_writers = {"PBS", "Torque"}};
}

}  // namespace jobtop

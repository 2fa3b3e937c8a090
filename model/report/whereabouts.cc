#include "model/report/whereabouts.h"

#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "model/kept_stacks.h"
#include "model/progress.h"
#include "model/report/figure_text.h"
#include "model/report/stack_report.h"
#include "model/stacks.h"
#include "model/stall.h"

namespace jobtop {
namespace {

constexpr size_t kMostNamedSpots = 3;

// The processes that are in one function.
struct Spot {
  std::string name;
  bool is_mpi = false;
  bool is_of_main_threads = true;
  std::string command;  // Empty for ranks.
  uint64_t count = 0;
  uint32_t first_rank = UINT32_MAX;
};
using Spots = std::vector<Spot>;

// Frames give no directories, so the modules of Python's own in which programs wait are known only
// by their names.
bool IsOfPythonLibrary(const v1::Frame& frame) {
  constexpr auto kFiles = std::to_array<absl::string_view>(
      {"_base.py", "base_events.py", "client.py", "connection.py", "context.py", "managers.py",
       "pool.py", "popen_fork.py", "process.py", "queue.py", "queues.py", "runners.py",
       "selectors.py", "socket.py", "ssl.py", "subprocess.py", "synchronize.py", "thread.py",
       "threading.py"});
  return frame.function() != "<module>" && std::ranges::count(kFiles, frame.file()) > 0;
}

bool IsOfProgram(const v1::Frame& frame) {
  if (absl::EndsWith(frame.file(), ".py")) return !IsOfPythonLibrary(frame);
  // The templates of C++'s library are compiled into the program.
  return frame.kind() == v1::CODE_KIND_UNSPECIFIED && !frame.module().empty() &&
         !absl::StrContains(frame.module(), ".so") &&
         !absl::StartsWith(frame.function(), "std::") &&
         !absl::StartsWith(frame.function(), "__gthread");
}

// Returns the innermost function of a Python program's own, or "" if there are no Python frames.
std::string PythonFunctionOf(const v1::StackGroup& group) {
  for (const v1::Frame& frame : group.frames()) {
    if (!absl::EndsWith(frame.file(), ".py")) continue;
    // The calls beyond this one are the parent's, from before the fork.
    if (frame.function() == "_bootstrap") return "Python's multiprocessing";
    if (IsOfPythonLibrary(frame)) continue;
    if (frame.function() != "<module>") return frame.function();
    return frame.has_line() ? absl::StrCat("line ", frame.line(), " of ", frame.file())
                            : frame.file();
  }
  return "";
}

// Returns the name that the job's owner is likeliest to know: the innermost function of the program
// itself, or else the outermost one of the libraries that the program has called.
std::string OwnFunctionOf(const v1::StackGroup& group) {
  std::string name = PythonFunctionOf(group);
  if (!name.empty()) return name;
  for (const v1::Frame& frame : group.frames()) {
    if (!frame.function().empty()) name = frame.function();
    if (IsOfProgram(frame)) return name.empty() ? frame.module() : name;
  }
  if (!name.empty()) return name;
  const auto library = std::ranges::find_if(group.frames(), [](const v1::Frame& frame) {
    return frame.kind() != v1::CODE_KIND_SYSTEM && !frame.module().empty();
  });
  return library == group.frames().end() ? "an unknown place" : library->module();
}

// Returns the function of MPI that the program has called, or "" if it is not in one.
std::string MpiCallOf(const v1::StackGroup& group) {
  std::string call;
  for (const v1::Frame& frame : group.frames()) {
    if (frame.kind() == v1::CODE_KIND_MPI) {
      if (call.empty()) call = "MPI";
      if (absl::StartsWithIgnoreCase(frame.function(), "MPI_")) call = frame.function();
    } else if (frame.kind() != v1::CODE_KIND_SYSTEM && !call.empty()) {
      break;
    }
  }
  return call;
}

// Returns the spots, the smallest first.
Spots SpotsOf(const v1::Stacks& stacks) {
  std::map<std::pair<std::string, std::string>, Spot> by_name;
  for (const v1::StackGroup& group : stacks.groups()) {
    const std::string call = MpiCallOf(group);
    const Spot fresh{.name = call.empty() ? OwnFunctionOf(group) : call,
                     .is_mpi = !call.empty(),
                     .is_of_main_threads = group.main_threads(),
                     .command = group.has_ranks() ? "" : group.command()};
    Spot& spot = by_name.try_emplace({fresh.name, fresh.command}, fresh).first->second;
    spot.count += group.count();
    if (!group.ranks().firsts().empty())
      spot.first_rank = std::min(spot.first_rank, group.ranks().firsts(0));
  }
  Spots spots;
  for (auto& [key, spot] : by_name) spots.push_back(std::move(spot));
  std::ranges::stable_sort(spots, {},
                           [](const Spot& spot) { return std::pair(spot.count, spot.first_rank); });
  return spots;
}

uint64_t CountIn(const Spots& spots) {
  uint64_t count = 0;
  for (const Spot& spot : spots) count += spot.count;
  return count;
}

std::string WhoIsIn(const Spot& spot) {
  if (spot.first_rank != UINT32_MAX)
    return spot.count == 1 ? absl::StrCat("rank ", spot.first_rank)
                           : absl::StrCat(spot.count, " ranks");
  if (!spot.is_of_main_threads)
    return spot.count == 1 ? absl::StrCat("a thread of ", spot.command)
                           : absl::StrCat(spot.count, " threads of ", spot.command);
  return spot.count == 1 ? absl::StrCat("a process of ", spot.command)
                         : absl::StrCat(spot.count, " processes of ", spot.command);
}

// Returns "a", "a and b", or "a, b and c".
std::string ProseList(std::vector<std::string> items) {
  if (items.size() < 2) return absl::StrJoin(items, "");
  const std::string last = std::move(items.back());
  items.pop_back();
  return absl::StrCat(absl::StrJoin(items, ", "), " and ", last);
}

// Returns "rank 0 was in a, rank 1 in b and 6 ranks in c". Of many spots, it names the smallest,
// which are the odd ones, and the largest.
std::string ListSpots(Spots spots, bool has_verb) {
  uint64_t elsewhere = CountIn(spots);
  if (spots.size() > kMostNamedSpots)
    spots.erase(spots.begin() + kMostNamedSpots - 1, spots.end() - 1);
  elsewhere -= CountIn(spots);
  std::vector<std::string> clauses;
  for (const Spot& spot : spots) {
    const char* verb = spot.count == 1 ? " was" : " were";
    clauses.push_back(
        absl::StrCat(WhoIsIn(spot), has_verb && clauses.empty() ? verb : "", " in ", spot.name));
  }
  if (elsewhere > 0) clauses.push_back(absl::StrCat(elsewhere, " more elsewhere"));
  return ProseList(std::move(clauses));
}

std::string NamesOfCalls(const Spots& calls) {
  if (calls.size() > kMostNamedSpots) return "MPI";
  std::vector<std::string> names;
  for (const Spot& call : calls) names.insert(names.begin(), call.name);
  return ProseList(std::move(names));
}

// Returns a sentence without its first capital and its full stop. `tasks` is the number of ranks
// that the job asked for: with fewer in the stacks, nothing may be said of all ranks.
std::string DescribeSpots(const Spots& spots, bool is_stuck, uint32_t tasks) {
  if (spots.front().first_rank == UINT32_MAX || CountIn(spots) == 1)
    return ListSpots(spots, /*has_verb=*/true);
  Spots inside;
  Spots outside;
  for (const Spot& spot : spots) (spot.is_mpi ? inside : outside).push_back(spot);
  const uint64_t ranks = CountIn(spots);
  const bool has_all = ranks >= tasks;
  const std::string all = !has_all     ? absl::StrCat(ranks, " ranks")
                          : ranks == 2 ? "both ranks"
                                       : absl::StrCat("all ", ranks, " ranks");
  const char* verb = is_stuck && !inside.empty() ? " waited in " : " were in ";
  if (spots.size() == 1) return absl::StrCat(all, verb, spots.front().name);
  if (outside.empty()) return absl::StrCat(all, verb, "MPI: ", ListSpots(inside, false));
  if (inside.empty()) return ListSpots(outside, /*has_verb=*/true);

  const uint64_t others = CountIn(inside);
  const std::string who = others == 1 ? WhoIsIn(inside.front())
                          : has_all   ? absl::StrCat("the other ", others)
                                      : absl::StrCat(others, " others");
  const char* waited = CountIn(outside) == 1 ? " waited for it in " : " waited for them in ";
  const char* were = others == 1 ? " was in " : " were in ";
  return absl::StrCat(ListSpots(outside, /*has_verb=*/true), "; ", who, is_stuck ? waited : were,
                      NamesOfCalls(inside));
}

// A rank's wrapper has the rank's number too, so shells and launchers come after all else.
int ClassOfGroup(const v1::StackGroup& group) {
  if (group.launchers()) return 3;
  if (IsShell(group.command())) return 2;
  return group.has_ranks() ? 0 : 1;
}

bool HasOneProcessForEachRank(const v1::Stacks& main_threads) {
  uint64_t processes = 0;
  v1::Stacks merged;
  for (const v1::StackGroup& group : main_threads.groups()) {
    processes += group.count();
    v1::Stacks one;
    *one.add_groups()->mutable_ranks() = group.ranks();
    AddStacks(one, StackNodes::kSame, merged);
  }
  uint64_t ranks = 0;
  for (const v1::StackGroup& group : merged.groups()) ranks += CountRanks(group.ranks());
  return ranks >= processes;
}

// `stacks` must not be empty.
v1::Stacks OfCommonestCommand(const v1::Stacks& stacks) {
  std::map<std::string, uint64_t> counts;
  for (const v1::StackGroup& group : stacks.groups()) counts[group.command()] += group.count();
  const std::string& command =
      std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
  v1::Stacks chosen;
  for (const v1::StackGroup& group : stacks.groups()) {
    if (group.command() == command) *chosen.add_groups() = group;
  }
  return chosen;
}

// Returns the main threads of the ranks, or else of other programs, or else of shells and
// launchers.
v1::Stacks TellingMainThreads(const v1::Stacks& stacks) {
  v1::Stacks telling;
  for (const v1::StackGroup& group : stacks.groups()) {
    // A rank whose stack could not be taken may be the very one that holds up the others.
    if (!group.main_threads() || (group.frames().empty() && !group.has_ranks())) continue;
    const int best = telling.groups().empty() ? INT_MAX : ClassOfGroup(telling.groups(0));
    if (ClassOfGroup(group) < best) telling.clear_groups();
    if (ClassOfGroup(group) <= best) *telling.add_groups() = group;
  }
  // A task's children inherit its number, and are not ranks of their own.
  if (HasOneProcessForEachRank(telling)) return telling;
  v1::Stacks of_program = OfCommonestCommand(telling);
  if (of_program.groups_size() > 1 && HasOneProcessForEachRank(of_program)) return of_program;
  for (v1::StackGroup& group : *telling.mutable_groups()) group.clear_ranks();
  return telling;
}

bool WaitsForEndOfThreads(const v1::StackGroup& group) {
  return std::ranges::any_of(group.frames(), [](const v1::Frame& frame) {
    return absl::EndsWith(frame.function(), "join") ||
           (frame.file() == "_base.py" && frame.function() == "result");
  });
}

// Without ranks to compare, a main thread that waits for other threads says less than they do.
v1::Stacks TellingStacks(const v1::Stacks& stacks) {
  v1::Stacks mains = TellingMainThreads(stacks);
  uint64_t ranks = 0;
  for (const v1::StackGroup& main : mains.groups()) ranks += CountRanks(main.ranks());
  if (ranks > 1) return mains;
  v1::Stacks telling;
  std::set<const v1::StackGroup*> added;
  for (const v1::StackGroup& main : mains.groups()) {
    bool has_own_threads = false;
    for (const v1::StackGroup& threads : stacks.groups()) {
      if (threads.main_threads() || !WaitsForThreads(main) || !MayShareAProcess(main, threads) ||
          std::ranges::none_of(threads.frames(), IsOfProgram))
        continue;
      has_own_threads = true;
      if (added.insert(&threads).second) *telling.add_groups() = threads;
    }
    if (!has_own_threads || !WaitsForEndOfThreads(main)) *telling.add_groups() = main;
  }
  if (added.empty()) return mains;
  for (v1::StackGroup& group : *telling.mutable_groups()) group.clear_ranks();
  return telling;
}

void KeepTellingFrames(v1::StackGroup& group) {
  constexpr size_t kMostFrames = 3;
  std::vector<v1::Frame> frames;
  for (const v1::Frame& frame : group.frames()) {
    // A worker's calls end with these two, beyond which are its parent's.
    if (frame.file() == "process.py" &&
        (frame.function() == "run" || frame.function() == "_bootstrap"))
      break;
    if (frame.function().empty()) continue;
    // Of the calls within Python's library, only the outermost is of interest.
    if (!frames.empty() && IsOfPythonLibrary(frames.back()) && IsOfPythonLibrary(frame))
      frames.pop_back();
    frames.push_back(frame);
  }
  frames.resize(std::min(frames.size(), kMostFrames));
  if (!frames.empty()) group.mutable_frames()->Assign(frames.begin(), frames.end());
}

}  // namespace

v1::Stacks BriefStacks(const v1::Stacks& stacks) {
  v1::Stacks telling = TellingStacks(stacks);
  for (v1::StackGroup& group : *telling.mutable_groups()) {
    KeepTellingFrames(group);
    group.clear_pid();
  }
  // Groups that now look alike stay apart only if joining them would miscount their nodes.
  if (std::ranges::any_of(telling.groups(), [&telling](const v1::StackGroup& group) {
        return group.node_count() != 1 ||
               !std::ranges::equal(group.nodes(), telling.groups(0).nodes());
      }))
    return telling;
  v1::Stacks merged;
  AddStacks(telling, StackNodes::kSame, merged);
  return merged;
}

std::optional<Whereabouts> FindWhereabouts(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  Whereabouts found;
  if (const std::optional<Stall> stall = FindStall(run)) {
    const std::optional<Hang> hang = FindHang(run);
    const double time = hang ? hang->time : stall->time;
    found.stall_time = time;
    found.text = absl::StrCat("Nothing happened after ",
                              BriefTime(time, facts.start_time() + run.wall_seconds()), ". ");
    found.stacks = FindKeptStacks(run, v1::STACK_REASON_HANG);
  } else if (facts.state() != v1::JOB_STATE_TIMEOUT || !run.stacks_were_kept()) {
    return std::nullopt;
  }
  if (found.stacks == nullptr) found.stacks = FindKeptStacks(run, v1::STACK_REASON_TIME_LIMIT);
  const Spots spots = found.stacks == nullptr ? Spots() : SpotsOf(TellingStacks(*found.stacks));
  if (!spots.empty()) {
    const bool is_stuck = found.stall_time.has_value();
    std::string sentence = absl::StrCat(is_stuck ? "" : "shortly before the time limit, ",
                                        DescribeSpots(spots, is_stuck, facts.request().tasks()));
    sentence[0] = absl::ascii_toupper(sentence[0]);
    absl::StrAppend(&found.text, sentence, ".");
  } else if (run.stacks_were_kept() && run.kept_stacks().empty()) {
    absl::StrAppend(&found.text, "The job's stacks were kept, but are not in this summary; try ",
                    "'jobtop summary ", facts.display_id(), "'.");
  }
  absl::StripTrailingAsciiWhitespace(&found.text);
  if (found.text.empty()) return std::nullopt;
  return found;
}

}  // namespace jobtop

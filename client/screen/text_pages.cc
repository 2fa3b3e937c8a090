#include "client/screen/text_pages.h"

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/str_split.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

constexpr size_t kWidestText = 100;

using Entry = std::pair<const char*, const char*>;

constexpr std::array kKeyEntries = {
    Entry{"P M T N", "Sort by CPU, memory, time or PID. R or I reverses the order."},
    Entry{"/", "Filter by command. Enter keeps the filter, and Esc clears it."},
    Entry{"Enter", "Open the row: a job, a node, a group of ranks, or a process's threads."},
    Entry{"Esc", "Go back."},
    Entry{"t H f", "Show the process tree; show threads; give each rank its own row."},
    Entry{"c p", "Show whole command lines; show the paths of programs."},
    Entry{"n w", "List all nodes, the worst first; explain the warnings."},
    Entry{"s", "Show where in its code each rank is. Space takes the stacks again."},
    Entry{"l", "List the open files of the selected process, and how far it is in each."},
    Entry{"Arrows", "Move, also with PgUp, PgDn, Home and End. Right shows more columns."},
    Entry{"Space Z", "Refresh now; pause."},
    Entry{"q", "Quit. The job goes on."}};

constexpr std::array kSignEntries = {
    Entry{"CPU", "How many of the job's CPUs are busy. The graphs begin at its start."},
    Entry{"Wait",
          "Busy CPUs that only wait in MPI, in OpenMP or for a GPU, drawn as □. %WORK and %WAIT "
          "split a process's %CPU in the same way. These are estimates."},
    Entry{"Mem", "Memory in use, out of the job's limit. The page cache is not counted."},
    Entry{"I/O", "Bytes that programs read and write, also from the cache and pipes."},
    Entry{"×64",
          "64 processes of one program in one row, with their means. It sorts by their sum. MIN "
          "and MAX are the lowest and highest %CPU. 63/64: one of 64 ranks does not run this "
          "program now."},
    Entry{"%MEM", "RES as a share of the job's memory limit on that node."},
    Entry{"S",
          "R running, S sleeping, D blocked in the kernel, T stopped, ? on a node that "
          "does not answer. WAIT is the kernel function in which it waits."},
    Entry{"ALLOWED", "The CPUs on which a thread may run. CPU is where it last ran."}};

constexpr std::array kOverviewKeyEntries = {
    Entry{"W", "Sort by waste, the greatest first. An idle GPU weighs as much as 32 idle cores."},
    Entry{"P M T N", "Sort by working CPUs, memory, time or id. R or I reverses the order."},
    Entry{"f", "Fold the jobs by user, then by account, then by queue, and then unfold them."},
    Entry{"/", "Filter by id, user, account, queue, name or warning."},
    Entry{"Enter", "Open the row: a job's live view, or the jobs of a fold. Esc goes back."},
    Entry{"w", "Explain the warnings of the first jobs."},
    Entry{"Arrows", "Move, also with PgUp, PgDn, Home and End. Right shows more columns."},
    Entry{"Space Z", "Refresh now; pause. New jobs appear within a minute."},
    Entry{"q", "Quit."}};

constexpr std::array kOverviewSignEntries = {
    Entry{"IDLE",
          "Cores that do no work now. Waiting in MPI or OpenMP beyond a fifth of the time counts "
          "as idle, and so does all that a stalled job holds."},
    Entry{"GPUS", "The job's GPUs. IDLE-GPUS is how much of them it does not use now."},
    Entry{"? >", "The figure is unknown; or it leaves out nodes that did not answer."},
    Entry{"GRADE", "The grade that the job would get if it went on as it has so far."},
    Entry{"WARNED", "How many of the fold's jobs have warnings."}};

void AddEntry(const Entry& entry, size_t width, Lines& lines) {
  std::ranges::move(
      Wrap(Line(entry.first, Style::kBold).PadTo(9), entry.second, std::min(width, kWidestText)),
      std::back_inserter(lines));
}

}  // namespace

Listing HelpListing(size_t width, bool is_of_overview) {
  using Entries = std::span<const Entry>;
  Listing listing{.lines = {"Keys and signs"}};
  for (const Entry& entry : is_of_overview ? Entries(kOverviewKeyEntries) : Entries(kKeyEntries))
    AddEntry(entry, width, listing.lines);
  listing.lines.emplace_back();
  for (const Entry& entry : is_of_overview ? Entries(kOverviewSignEntries) : Entries(kSignEntries))
    AddEntry(entry, width, listing.lines);
  return listing;
}

Listing WarningsListing(const std::vector<LiveWarning>& warnings, size_t width) {
  Listing listing{.lines = {"Warnings"}, .note = "There are no warnings now."};
  width = std::min(width, kWidestText);
  for (const LiveWarning& warning : warnings) {
    const Style style = warning.is_severe ? Style::kBad : Style::kWarning;
    std::ranges::move(Wrap(Line("! ", style), warning.text, width, style),
                      std::back_inserter(listing.lines));
    std::ranges::move(Wrap("  ", warning.explanation, width), std::back_inserter(listing.lines));
    listing.lines.emplace_back();
  }
  return listing;
}

Listing SummaryListing(const LiveSnapshot& snapshot) {
  const std::vector<std::string> lines = absl::StrSplit(SummaryText(snapshot.report, {}), '\n');
  return {.lines = {lines.begin(), lines.end()}};
}

}  // namespace jobtop

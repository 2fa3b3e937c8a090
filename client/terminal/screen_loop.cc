#include "client/terminal/screen_loop.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <list>
#include <utility>

#include "client/cli/output.h"
#include "client/live/snapshot.h"
#include "client/live/stack_call.h"
#include "client/screen/gauges.h"
#include "client/screen/layout.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/status.h"
#include "gather/job_locator.h"

namespace jobtop {
namespace {

// One list of jobs or one job, with all that is needed to show it. Views form a stack, in which a
// job that was opened from a list lies on top of that list.
struct View {
  View(const Cluster& cluster, Subject subject, const ScreenOptions& options)
      : feed(Feed::SourcesOf(cluster), std::move(subject.plan), std::move(subject.locate),
             {.delay_seconds = options.delay_seconds, .eager = !options.frames}),
        state(options.initial_state) {}

  Feed feed;
  ViewState state;
  std::optional<LiveSnapshot> snapshot;
  std::unique_ptr<StackCall> stack_call;  // Null unless the nodes are taking stacks.
};

class ScreenLoop {
 public:
  ScreenLoop(Cluster::Shared cluster, Subject subject, std::unique_ptr<Terminal> terminal,
             const ScreenOptions& options)
      : cluster_(std::move(cluster)), options_(options), terminal_(std::move(terminal)) {
    views_.emplace_back(*cluster_, std::move(subject), options_);
  }

  absl::StatusOr<std::optional<LiveSnapshot>> Run() {
    while (true) {
      HandleSignals();
      if (!HandleKeys()) return std::nullopt;
      RETURN_IF_ERROR(PollFeed());
      PollStacks();
      const View& view = views_.back();
      if (views_.size() == 1 && view.snapshot && IsOver(view.feed, *view.snapshot))
        return view.snapshot;
      if (frames_ == options_.frames) {
        RETURN_IF_ERROR(LeaveLastFrame());
        return std::nullopt;
      }
      if (std::exchange(needs_drawing_, false)) terminal_->Draw(CurrentScreen().lines);
      Wait();
    }
  }

 private:
  Screen CurrentScreen() const {
    static const auto* const kNothing = new LiveSnapshot();
    const View& view = views_.back();
    const TerminalSize size = Terminal::size();
    return Layout(view.snapshot ? *view.snapshot : *kNothing, view.state, size.columns, size.lines);
  }

  void HandleSignals() {
    const Terminal::Signals signals = Terminal::ReadSignals();
    if (signals.ending != 0) {
      terminal_.reset();
      static_cast<void>(std::signal(signals.ending, SIG_DFL));
      static_cast<void>(std::raise(signals.ending));
    }
    if (signals.asked_to_stop) {
      views_.back().feed.Pause();
      Terminal::Stop();
    }
    needs_drawing_ |= signals.resized || signals.asked_to_stop;
  }

  // Handles all the keys that are waiting. Returns false if the user has quit.
  bool HandleKeys() {
    while (const std::optional<Key> key = terminal_->ReadKey()) {
      View& view = views_.back();
      const Screen screen = CurrentScreen();
      needs_drawing_ = true;
      const KeyAction action = HandleKey(*key, screen, view.state);
      if (action == KeyAction::kQuit) return false;
      if (action == KeyAction::kRefresh) view.feed.Pause();
      if (action == KeyAction::kLeave && views_.size() > 1) views_.pop_back();
      if (action == KeyAction::kOpenJob && screen.selected) OpenJob(screen.selected->run_index);
    }
    return true;
  }

  void OpenJob(size_t index) {
    View& list = views_.back();
    if (!list.snapshot) return;
    list.feed.Pause();
    const AssessedRun& shown = list.snapshot->report.runs[index];
    const v1::Facts& facts = shown.run.facts();
    const Feed::Locator locate = LocatorOf(cluster_, facts.display_id());
    View& job = views_.emplace_back(
        *cluster_, Subject{JobLocator(*cluster_).PlanForOne(facts), locate}, options_);
    job.state.came_from_list = true;
    job.state.query.clear_filter();
    if (list.snapshot->overview) job.state.query.Clear();
  }

  absl::Status PollFeed() {
    View& view = views_.back();
    if (IsPaused()) {
      view.feed.Pause();
      return absl::OkStatus();
    }
    if (needs_drawing_) view.state.pages.back() = CurrentScreen().page;
    view.feed.SetRequest(ProcessRequestOf(view.state, Terminal::size().lines));
    absl::StatusOr<std::optional<LiveSnapshot>> snapshot = view.feed.Poll();
    if (!snapshot.ok()) {
      if (views_.size() == 1) return snapshot.status();
      views_.pop_back();
      views_.back().state.notice = std::string(snapshot.status().message());
      needs_drawing_ = true;
      return PollFeed();
    }
    if (*snapshot) {
      view.snapshot = *std::move(snapshot);
      if (view.state.pages.back().stays_at_end) {
        view.state.pages.back() = CurrentScreen().page;
        view.feed.SetRequest(ProcessRequestOf(view.state, Terminal::size().lines));
      }
      ++frames_;
      needs_drawing_ = true;
    }
    return absl::OkStatus();
  }

  void PollStacks() {
    View& view = views_.back();
    StackPage& page = view.state.stacks;
    if (view.state.pages.back().focus.kind != Focus::Kind::kStacks) page.is_wanted = false;
    if (!page.is_wanted) return view.stack_call.reset();
    if (view.stack_call == nullptr)
      view.stack_call =
          std::make_unique<StackCall>(cluster_->nodes().TreeSources(), view.feed.plan());
    std::optional<absl::StatusOr<StackReport>> report = view.stack_call->Poll();
    if (!report) return;
    view.stack_call.reset();
    page.is_wanted = false;
    page.failure = std::string(report->status().message());
    if (report->ok()) page.report = std::make_shared<const StackReport>(**std::move(report));
    needs_drawing_ = true;
  }

  bool IsPaused() const { return views_.back().state.paused; }

  void Wait() const {
    std::vector<int> fds = Terminal::fds();
    const Feed& feed = views_.back().feed;
    if (!IsPaused()) std::ranges::copy(feed.fds(), std::back_inserter(fds));
    double due_uptime = IsPaused() ? INFINITY : feed.due_uptime();
    if (const StackCall* call = views_.back().stack_call.get()) {
      fds.push_back(call->fd());
      due_uptime = std::min(due_uptime, call->due_uptime());
    }
    WaitReadable(fds, due_uptime - Uptime());
  }

  // Closes the screen and prints its last frame as plain text, as top does after -n frames.
  absl::Status LeaveLastFrame() {
    Lines lines = CurrentScreen().lines;
    lines.pop_back();
    while (!lines.empty() && lines.back().width() == 0) lines.pop_back();
    terminal_.reset();
    return Print(AdoptLocale() ? PlainText(lines) : InAscii(PlainText(lines)));
  }

  const Cluster::Shared cluster_;
  const ScreenOptions& options_;
  std::list<View> views_;
  // Declared after the views, so that the terminal is restored before their streams are closed.
  std::unique_ptr<Terminal> terminal_;
  uint64_t frames_ = 0;
  bool needs_drawing_ = false;
};

}  // namespace

absl::StatusOr<std::optional<LiveSnapshot>> WatchOnScreen(const Cluster::Shared& cluster,
                                                          Subject subject,
                                                          std::unique_ptr<Terminal> terminal,
                                                          const ScreenOptions& options) {
  return ScreenLoop(cluster, std::move(subject), std::move(terminal), options).Run();
}

}  // namespace jobtop

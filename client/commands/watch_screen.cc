// The live view on a whole terminal: one loop over keys, signals and the nodes' answers.

#include <csignal>
#include <list>

#include "client/commands/watch.h"
#include "client/live/snapshot.h"
#include "client/screen/gauges.h"
#include "client/screen/layout.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/status.h"

namespace jobtop {
namespace {

// A list, or a job. A job that was opened from a list lies on top of it.
struct View {
  View(const Cluster& cluster, Subject subject, const ClientOptions& options)
      : feed(cluster, std::move(subject.plan), std::move(subject.locate),
             {.delay_seconds = options.watch.delay_seconds, .eager = !options.watch.frames}),
        state(InitialViewState(options)) {}

  Feed feed;
  ViewState state;
  std::optional<Snapshot> snapshot;
};

class ScreenLoop {
 public:
  ScreenLoop(std::shared_ptr<const Cluster> cluster, Subject subject,
             std::unique_ptr<Terminal> terminal, const ClientOptions& options)
      : cluster_(std::move(cluster)), options_(options), terminal_(std::move(terminal)) {
    views_.emplace_back(*cluster_, std::move(subject), options_);
  }

  absl::Status Run() {
    while (true) {
      AttendSignals();
      if (!AttendKeys()) return absl::OkStatus();
      RETURN_IF_ERROR(AttendFeed());
      const View& view = views_.back();
      if (views_.size() == 1 && view.snapshot && IsOver(view.feed, *view.snapshot)) {
        terminal_.reset();
        return PrintFinalSummary(*cluster_, view.feed, *view.snapshot, options_);
      }
      if (frames_ == options_.watch.frames) return LeaveLastFrame();
      if (std::exchange(needs_drawing_, false)) terminal_->Draw(CurrentScreen().lines);
      Wait();
    }
  }

 private:
  Screen CurrentScreen() const {
    static const auto* const kNothing = new Snapshot();
    const View& view = views_.back();
    const TerminalSize size = Terminal::size();
    return Layout(view.snapshot ? *view.snapshot : *kNothing, view.state, size.columns, size.lines);
  }

  void AttendSignals() {
    const Terminal::Signals signals = Terminal::TakeSignals();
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

  // False if the user has left.
  bool AttendKeys() {
    while (const std::optional<Key> key = terminal_->ReadKey()) {
      View& view = views_.back();
      const Screen screen = CurrentScreen();
      needs_drawing_ = true;
      const Request request = HandleKey(*key, screen, view.state);
      if (request == Request::kQuit) return false;
      if (request == Request::kRefresh) view.feed.Pause();
      if (request == Request::kLeave && views_.size() > 1) views_.pop_back();
      if (request == Request::kOpenJob && screen.selected) OpenJob(screen.selected->run_index);
    }
    return true;
  }

  void OpenJob(size_t index) {
    View& list = views_.back();
    if (!list.snapshot) return;
    list.feed.Pause();
    const ShownRun& shown = list.snapshot->report.runs[index];
    const v1::Facts& facts = shown.run.facts();
    const Feed::Locator locate = LocatorOf(cluster_, facts.display_id());
    View& job = views_.emplace_back(
        *cluster_, Subject{JobLocator(*cluster_).PlanForOne(facts), locate}, options_);
    job.state.came_from_list = true;
    job.state.query.clear_filter();
  }

  absl::Status AttendFeed() {
    View& view = views_.back();
    if (IsAtRest()) {
      view.feed.Pause();
      return absl::OkStatus();
    }
    if (needs_drawing_) view.state.pages.back() = CurrentScreen().page;
    view.feed.Ask(ProcessRequestOf(view.state, Terminal::size().lines));
    absl::StatusOr<std::optional<Snapshot>> snapshot = view.feed.Attend();
    if (!snapshot.ok()) {
      if (views_.size() == 1) return snapshot.status();
      views_.pop_back();
      views_.back().state.notice = std::string(snapshot.status().message());
      needs_drawing_ = true;
      return AttendFeed();
    }
    if (*snapshot) {
      view.snapshot = *std::move(snapshot);
      if (view.state.pages.back().stays_at_end) {
        view.state.pages.back() = CurrentScreen().page;
        view.feed.Ask(ProcessRequestOf(view.state, Terminal::size().lines));
      }
      ++frames_;
      needs_drawing_ = true;
    }
    return absl::OkStatus();
  }

  bool IsAtRest() const { return views_.back().state.paused; }

  void Wait() const {
    std::vector<int> fds = Terminal::fds();
    const Feed& feed = views_.back().feed;
    if (!IsAtRest()) std::ranges::copy(feed.fds(), std::back_inserter(fds));
    WaitReadable(fds, IsAtRest() ? INFINITY : feed.due_uptime() - Uptime());
  }

  // As top does after -n frames.
  absl::Status LeaveLastFrame() {
    Lines lines = CurrentScreen().lines;
    lines.pop_back();
    while (!lines.empty() && lines.back().width() == 0) lines.pop_back();
    terminal_.reset();
    return Print(AdoptLocale() ? PlainText(lines) : InAscii(PlainText(lines)));
  }

  const std::shared_ptr<const Cluster> cluster_;
  const ClientOptions& options_;
  std::list<View> views_;
  std::unique_ptr<Terminal> terminal_;  // After the views, so that it is restored before they go.
  uint64_t frames_ = 0;
  bool needs_drawing_ = false;
};

}  // namespace

absl::Status WatchOnScreen(const std::shared_ptr<const Cluster>& cluster, Subject subject,
                           std::unique_ptr<Terminal> terminal, const ClientOptions& options) {
  return ScreenLoop(cluster, std::move(subject), std::move(terminal), options).Run();
}

}  // namespace jobtop

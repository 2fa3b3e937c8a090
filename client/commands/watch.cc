#include <algorithm>

#include "client/commands/commands.h"
#include "client/output.h"
#include "client/views/json.h"
#include "client/views/process_table.h"
#include "client/views/words.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/status.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

// Nodes tick at the same instant, so their answers come close together.
constexpr double kStragglerSeconds = 0.3;
constexpr double kRedialSeconds = 2;
constexpr double kFirstRecheckSeconds = 0.2;
constexpr double kLongestRecheckSeconds = 60;

// The latest answer of each node of a plan, kept up by a stream to each.
class NodeStreams {
 public:
  NodeStreams(const Cluster& cluster, const JobPlan& plan, const v1::ProcessQuery& query,
              double period_seconds)
      : fan_out_(cluster.NewFanOut()), answers_(plan.nodes.size()) {
    // Only a daemon knows how often it samples.
    const auto max_silence =
        [allowance =
             period_seconds + cluster.config().network.timeout_seconds](const std::string& reply) {
          const absl::StatusOr<v1::NodeReport> report = ParseWatchEvent({.reply = reply});
          return allowance + (report.ok() ? 2 * report->node().interval_seconds() : 0);
        };
    for (size_t i = 0; i < plan.nodes.size(); ++i) {
      v1::WatchPartsRequest request;
      *request.mutable_jobs() = plan.selector_of_node[i];
      *request.mutable_processes() = query;
      request.mutable_processes()->set_step(plan.step);
      request.set_period_seconds(period_seconds);
      calls_.push_back({.id = i,
                        .node = plan.nodes[i],
                        .method = kWatchPartsMethod,
                        .request = request.SerializeAsString(),
                        .max_silence = max_silence});
      fan_out_->Start(calls_.back());
    }
    for (size_t heard = 0; heard < calls_.size();) heard += Receive(kRedialSeconds).first_answers;
  }

  const std::vector<NodeAnswer>& answers() const { return answers_; }

  // Waits until the nodes have something new, or `deadline` has come. True in the first case.
  bool AwaitRound(double deadline) {
    size_t heard = 0;
    while (Uptime() < deadline && heard + broken_.size() < calls_.size() + (heard == 0 ? 1 : 0)) {
      const size_t more = Receive(std::min(deadline - Uptime(), kRedialSeconds)).answers;
      if (heard == 0 && more > 0) deadline = Uptime() + kStragglerSeconds;
      heard += more;
      if (Uptime() < redial_uptime_) continue;
      for (const size_t index : std::exchange(broken_, {})) fan_out_->Start(calls_[index]);
      redial_uptime_ = Uptime() + kRedialSeconds;
    }
    return heard > 0;
  }

 private:
  struct Received {
    size_t answers = 0;
    size_t first_answers = 0;
  };

  Received Receive(double seconds) {
    Received received;
    WaitReadable(fan_out_->fd(), seconds);
    for (const FanOut::Event& event : fan_out_->TakeEvents()) {
      ++received.answers;
      if (answers_[event.id].name.empty()) ++received.first_answers;
      if (!event.reply.ok()) broken_.push_back(event.id);
      answers_[event.id] = AnswerOf(calls_[event.id].node, ParseWatchEvent(event));
    }
    return received;
  }

  const std::unique_ptr<FanOut> fan_out_;
  std::vector<FanOut::Call> calls_;
  std::vector<NodeAnswer> answers_;
  std::vector<size_t> broken_;
  double redial_uptime_ = Uptime() + kRedialSeconds;
};

bool SameAttempts(const JobQuestion& a, const JobQuestion& b) {
  return std::ranges::equal(a.started, b.started, [](const v1::Facts& x, const v1::Facts& y) {
    return x.job_id() == y.job_id() && x.start_time() == y.start_time();
  });
}

bool IsOnSomeNode(const JobReport& report) {
  return std::ranges::any_of(report.runs,
                             [](const ShownRun& shown) { return shown.run.has_activity(); });
}

class LiveView {
 public:
  LiveView(const Cluster& cluster, const ClientOptions& options)
      : cluster_(cluster), options_(options), query_(options.processes) {
    if (const std::optional<TerminalSize> screen = Screen(); screen && query_.limit() == 0) {
      query_.set_limit(std::max<size_t>(screen->lines, 100));  // Room for a window that grows.
    }
  }

  absl::Status Run() {
    ASSIGN_OR_RETURN(JobPlan plan, cluster_.Locate(options_.job_id));
    Follow(std::move(plan));
    for (bool has_news = true;; has_news = streams_->AwaitRound(recheck_uptime_)) {
      const absl::StatusOr<JobReport> report = CurrentReport();
      // Once the job has been seen, nodes that drop out may come back.
      if (!report.ok() && (frames_ == 0 || absl::IsNotFound(report.status())))
        return report.status();
      if (report.ok() && HasEnded(*report)) return PrintSummary(*report);
      if (has_news) {
        RETURN_IF_ERROR(report.ok() ? PrintFrame(*report) : PrintOutage(report.status()));
        if (++frames_ == options_.watch.frames) return absl::OkStatus();
      }
      RETURN_IF_ERROR(RecheckIfQuiet(report.ok() && IsOnSomeNode(*report)));
    }
  }

 private:
  // Empty if frames are printed one after another.
  std::optional<TerminalSize> Screen() const {
    const bool plain = options_.watch.batch || options_.format != Format::kText ||
                       Environment("TERM").empty() || Environment("TERM") == "dumb";
    return plain ? std::nullopt : OutputTerminal();
  }

  void Follow(JobPlan plan) {
    if (!streams_ || !SameAttempts(plan.question, question_)) {
      streams_.emplace(cluster_, plan, query_, options_.watch.delay_seconds);
    }
    question_ = std::move(plan.question);
    asked_uptime_ = Uptime();
  }

  absl::StatusOr<JobReport> CurrentReport() const {
    JobQuestion question = question_;
    for (v1::Facts& facts : question.started) {
      if (facts.state() != v1::JOB_STATE_RUNNING) continue;
      facts.set_wall_seconds(facts.wall_seconds() + Uptime() - asked_uptime_);
    }
    return BuildJobReport(question, streams_->answers(), &query_);
  }

  // Only the scheduler knows whether a job that is on no node has ended. It is asked ever less
  // often.
  absl::Status RecheckIfQuiet(bool is_on_some_node) {
    if (is_on_some_node || cluster_.scheduler() == nullptr) {
      recheck_seconds_ = 0;
      recheck_uptime_ = Uptime() + kLongestRecheckSeconds;
      return absl::OkStatus();
    }
    if (recheck_seconds_ > 0 && Uptime() < recheck_uptime_) return absl::OkStatus();
    const bool is_due = recheck_seconds_ > 0;
    recheck_seconds_ =
        std::clamp(2 * recheck_seconds_, kFirstRecheckSeconds, kLongestRecheckSeconds);
    recheck_uptime_ = Uptime() + recheck_seconds_;
    if (!is_due) return absl::OkStatus();

    absl::StatusOr<JobPlan> plan = cluster_.Locate(options_.job_id);
    if (!plan.ok()) return absl::IsUnavailable(plan.status()) ? absl::OkStatus() : plan.status();
    if (std::ranges::none_of(plan->question.started, &v1::Facts::hosts_incomplete)) {
      Follow(*std::move(plan));
      const absl::StatusOr<JobReport> report = CurrentReport();
      if (report.ok() && HasEnded(*report)) recheck_uptime_ = 0;  // The summary need not wait.
    }
    return absl::OkStatus();
  }

  absl::Status PrintFrame(const JobReport& report) const {
    if (options_.format == Format::kJson) return Print(FrameJson(report, Instant::Now().wall));
    const std::optional<TerminalSize> screen = Screen();
    if (!screen) return Print((frames_ > 0 ? "\n" : "") + Frame(report, OutputWidth(), SIZE_MAX));
    constexpr const char* kClearScreen = "\x1b[H\x1b[J";
    return Print(kClearScreen + Frame(report, screen->columns, screen->lines - 1));
  }

  static absl::Status PrintOutage(const absl::Status& failure) {
    PrintWarnings({std::string(failure.message())});
    return absl::OkStatus();
  }

  absl::Status PrintSummary(const JobReport& report) const {
    PrintWarnings(report.warnings);
    if (options_.format == Format::kJson) return Print(FrameJson(report, Instant::Now().wall));
    return Print((frames_ > 0 ? "\n" : "") + FormatSummary(report, options_));
  }

  const Cluster& cluster_;
  const ClientOptions& options_;
  v1::ProcessQuery query_;
  JobQuestion question_;
  double asked_uptime_ = 0;
  std::optional<NodeStreams> streams_;
  uint64_t frames_ = 0;
  double recheck_seconds_ = 0;
  double recheck_uptime_ = 0;
};

}  // namespace

absl::Status WatchCommand(const Cluster& cluster, const ClientOptions& options) {
  return LiveView(cluster, options).Run();
}

}  // namespace jobtop

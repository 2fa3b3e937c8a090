#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/version.h"
#include "gather/job_locator.h"
#include "jobtop/v1/admin_service.pb.h"
#include "rpc/munge.h"
#include "rpc/node_calls.h"
#include "schedulers/diagnosis.h"
#include "schedulers/registry/registry.h"
#include "views/diagnoses.h"

namespace jobtop {
namespace {

constexpr const char* kSyncClocks = "Run chronyd or another NTP client on every host.";

struct DoctorOptions {
  Format format = Format::kText;
  ClusterOptions cluster;
};

void DeclareDoctor(OptionList& list, DoctorOptions& options) {
  AddFormatOption(list, BasicFormats(), options.format);
  AddClusterOptions(list, options.cluster);
}

// Says why a call to a daemon failed, and how to fix that.
v1::Diagnosis JudgeFailedCall(const NodeAddress& node, const absl::Status& failure) {
  const std::string message(failure.message());
  const std::string found = CauseOf(failure);
  const std::string loss = "Live views and summaries of the jobs on that node.";
  if (absl::StrContains(message, "clocks")) return ErrorOf("clock", {found, loss, kSyncClocks});
  if (absl::StrContains(message, "munged") || absl::StrContains(message, "MUNGE"))
    return ErrorOf("munge", {found, loss,
                             "Run munged on every host, with the same key. If jobtopd does not run "
                             "as root, set auth.service_user on every host."});
  if (absl::StrContains(message, "network.relay_hosts"))
    return ErrorOf("config",
                   {found, loss,
                    "Add the relay's host to network.relay_hosts there, and reload its jobtopd."});
  if (absl::StrContains(message, "cannot be resolved"))
    return ErrorOf("port", {found, loss, "Correct the name, or set network.host_suffix."});
  if (!node.socket.empty() && absl::IsDeadlineExceeded(failure))
    return ErrorOf("daemon", {found, loss, "Run 'systemctl restart jobtopd'."});
  if (!node.socket.empty() || absl::StrContains(message, "not running"))
    return ErrorOf(
        "daemon",
        {found, loss,
         "Run 'systemctl enable --now jobtopd' there, and read 'journalctl -u jobtopd'."});
  return ErrorOf(
      "port",
      {found, loss,
       absl::StrCat("Let TCP port ", node.port,
                    " through the firewalls to jobtopd. If it is open already, restart jobtopd.")});
}

// Compares a node's clock with this host's. The node read its clock at some moment between
// `asked_time` and `answered_time`, so only a time outside that span shows a difference.
v1::Diagnosis JudgeClock(double asked_time, double node_time, double answered_time) {
  constexpr double kHarmlessSeconds = 1;
  const double lead =
      node_time - std::clamp(node_time, asked_time, std::max(asked_time, answered_time));
  if (std::abs(lead) < kHarmlessSeconds)
    return AllWell("clock", "the clock agrees with this host's");
  return WarningOf("clock", {absl::StrFormat("the clock is %.0f s %s this host's", std::abs(lead),
                                             lead > 0 ? "ahead of" : "behind"),
                             "Timelines that line up across nodes, and the figures of short jobs. "
                             "At a difference of five minutes, MUNGE refuses all calls.",
                             kSyncClocks});
}

v1::Diagnosis JudgeVersion(const std::string& version) {
  if (version == Version()) return AllWell("version", version);
  return WarningOf("version", {absl::StrCat("jobtopd has version ", version,
                                            ", but jobtop on this host has ", Version()),
                               "The features that only the newer version has.",
                               "Install one version everywhere, and restart jobtopd."});
}

// Runs the checks that its caller chooses, and collects what they find.
class Doctor {
 public:
  explicit Doctor(const Cluster& cluster) : cluster_(cluster), config_(cluster.config()) {}

  const Diagnoses& found() const { return found_; }

  void CheckMunge() {
    const Munge munge(config_.auth.munge_socket);
    const absl::StatusOr<std::string> credential = munge.Encode("jobtop doctor", std::nullopt);
    const absl::Status status =
        credential.ok() ? munge.Decode(*credential).status() : credential.status();
    has_munge_ = status.ok();
    found_.Add(
        host_,
        has_munge_
            ? AllWell("munge", "munged answers")
            : ErrorOf("munge",
                      {CauseOf(status), "Every call between hosts. Only the local socket works.",
                       "Run 'systemctl enable --now munge', or set auth.munge_socket."}));
  }

  // Returns the scheduler, or null if there is none or it does not answer.
  const Scheduler* CheckScheduler() {
    const Scheduler* scheduler = DetectScheduler(cluster_.known_schedulers(), config_.scheduler);
    const std::string loss =
        "Finding a job's nodes and what it asked for. Users have to name the nodes with --nodes.";
    if (scheduler == nullptr) {
      found_.Add(host_,
                 config_.scheduler.name == "none"
                     ? AllWell("scheduler", "none, as configured")
                     : WarningOf("scheduler", {"jobtop finds no scheduler", loss,
                                               "Put " + SchedulerCommandNames() + " in PATH."}));
      return nullptr;
    }
    if (const absl::Status status = scheduler->ListJobs(getuid()).status(); !status.ok()) {
      found_.Add(
          host_,
          ErrorOf("scheduler",
                  {std::string(status.message()), loss,
                   "Make the scheduler's own commands work here, or correct scheduler.name."}));
      return nullptr;
    }
    found_.Add(host_, AllWell("scheduler", scheduler->title() + " answers"));
    for (const v1::Diagnosis& diagnosis : scheduler->Diagnose()) {
      if (diagnosis.check() != kAddressesCheck || config_.network.host_suffix.empty())
        found_.Add(host_, diagnosis);
    }
    return scheduler;
  }

  // A node that the scheduler knows is checked at the address that other commands would use.
  void CheckChosenNodes(const Scheduler* scheduler) {
    std::vector<NodeAddress> nodes = cluster_.fixed_nodes();
    if (scheduler != nullptr && config_.network.host_suffix.empty()) {
      AddressCache::Wanted known;
      for (const SchedulerHost& host :
           scheduler->ListHosts().value_or(std::vector<SchedulerHost>())) {
        if (std::ranges::count(nodes, host.name, &NodeAddress::name) > 0) known[host.name] = 0;
      }
      cluster_.addresses().Renew(*scheduler, known);
      for (NodeAddress& node : nodes) {
        if (known.contains(node.name))
          node = cluster_.nodes().AddressOf(node.name, cluster_.addresses().AddressOf(node.name));
      }
    }
    CheckDaemons(nodes);
  }

  void CheckAllNodes(const Scheduler& scheduler) {
    const absl::StatusOr<std::vector<SchedulerHost>> hosts = scheduler.ListHosts();
    if (!hosts.ok() || hosts->empty()) {
      return found_.Add(
          host_, WarningOf("daemon", {hosts.ok() ? scheduler.title() + " lists no nodes to you"
                                                 : CauseOf(hosts.status()),
                                      "The checks of the compute nodes.",
                                      "Run the doctor as root, or name the nodes with --nodes."}));
    }
    std::vector<std::string> names;
    for (const SchedulerHost& host : *hosts) {
      if (host.is_up) {
        names.push_back(host.name);
      } else {
        found_.Add(host.name, AllWell("daemon", "not checked, since " + scheduler.title() +
                                                    " says that the node is down or powered off"));
      }
    }
    CheckDaemons(JobLocator(cluster_, &scheduler).AddressesOf(names));
  }

  // Returns the first node's answer, if that node gave one.
  std::optional<v1::GetStatusResponse> CheckDaemons(const std::vector<NodeAddress>& nodes) {
    std::vector<std::vector<v1::Diagnosis>> of_node(nodes.size());
    std::optional<v1::GetStatusResponse> first;
    v1::GetStatusResponse answer;
    const double asked_time = Instant::Now().wall;
    CallEach(
        *cluster_.nodes().NewFanOut(), nodes, kGetStatusMethod, v1::GetStatusRequest(), answer,
        [&](size_t i, const absl::Status& status) {
          if (!status.ok()) return of_node[i].push_back(JudgeFailedCall(nodes[i], status));
          if (i == 0) first = answer;
          of_node[i].assign(answer.diagnoses().begin(), answer.diagnoses().end());
          of_node[i].push_back(JudgeVersion(answer.version()));
          if (!nodes[i].socket.empty()) return;
          of_node[i].push_back(AllWell("port", absl::StrCat("port ", nodes[i].port, " answers")));
          of_node[i].push_back(JudgeClock(asked_time, answer.now_time(), Instant::Now().wall));
        });
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (const v1::Diagnosis& diagnosis : of_node[i]) found_.Add(nodes[i].name, diagnosis);
    }
    return first;
  }

  void CheckOwnPort(const v1::GetStatusResponse& local) {
    if (local.port() != config_.network.port) {
      found_.Add(
          host_,
          WarningOf("port", {absl::StrCat("jobtopd does not listen on port ", config_.network.port),
                             "Views of this node's jobs from other hosts.",
                             "Make daemon.listen agree with network.port."}));
      return;
    }
    if (!has_munge_) return;
    const NodeAddress node = cluster_.nodes().AddressOf(local.name(), local.name());
    const absl::Status status = GetStatus(node).status();
    found_.Add(host_, status.ok()
                          ? AllWell("port", absl::StrCat("port ", node.port,
                                                         " answers from this host; run the doctor "
                                                         "on a login node to check it from there"))
                          : JudgeFailedCall(node, status));
  }

  void CheckArchive() {
    const std::vector<NodeAddress> archives = ArchiveAddresses(config_);
    if (archives.empty()) found_.Add(host_, AllWell("archive", "no archive is configured"));
    for (const NodeAddress& archive : archives) {
      const absl::Status status = GetStatus(archive).status();
      if (status.ok()) {
        CheckDaemons({archive});
        continue;
      }
      found_.Add(
          archive.name,
          ErrorOf("archive", {absl::StrCat("the archive does not answer: ", CauseOf(status)),
                              archives.size() > 1
                                  ? "Nothing, as long as another of the archive's daemons answers."
                                  : "Reports, and jobs that nodes have forgotten. Nodes keep their "
                                    "records meanwhile.",
                              absl::StrCat("Start jobtop-archive there, and let TCP port ",
                                           archive.port, " through.")}));
    }
  }

 private:
  absl::StatusOr<v1::GetStatusResponse> GetStatus(const NodeAddress& node) const {
    v1::GetStatusResponse answer;
    RETURN_IF_ERROR(CallOne(*cluster_.nodes().NewFanOut(), node, kGetStatusMethod,
                            v1::GetStatusRequest(), answer));
    return answer;
  }

  const Cluster& cluster_;
  const Config& config_;
  const std::string host_ = ShortHostName();
  bool has_munge_ = false;
  Diagnoses found_;
};

absl::StatusOr<int> RunDoctor(const DoctorOptions& options) {
  // Whoever runs the doctor wants the whole error, even if only root can correct the file.
  ASSIGN_OR_RETURN(Config config, LoadConfig(options.cluster.config_path, CheckSchedulerName));
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster, std::move(config)));
  Doctor doctor(*cluster);
  doctor.CheckMunge();
  const Scheduler* scheduler = options.cluster.socket ? nullptr : doctor.CheckScheduler();
  if (cluster->has_chosen_nodes()) {
    doctor.CheckChosenNodes(scheduler);
  } else if (scheduler != nullptr && !scheduler->HasNode(ShortHostName())) {
    // A login node can run a daemon too, as a relay or on a Lustre server.
    if (cluster->nodes().LocalDaemon()) doctor.CheckDaemons(cluster->fixed_nodes());
    doctor.CheckAllNodes(*scheduler);
  } else if (const auto local = doctor.CheckDaemons(cluster->fixed_nodes())) {
    doctor.CheckOwnPort(*local);
  }
  doctor.CheckArchive();
  RETURN_IF_ERROR(
      Print(options.format == Format::kJson ? doctor.found().AsJson() : doctor.found().AsText()));
  return doctor.found().Count(v1::SEVERITY_ERROR) > 0 ? kExitFailed : kExitDone;
}

}  // namespace

const Subcommand kDoctorCommand = {
    .name = "doctor",
    .summary = "Checks the installation, and says how to fix what is wrong.",
    .details =
        "On a login node it checks the whole cluster, and on a compute node it checks that node. "
        "It exits with 1 if it finds an error, and with 0 if it finds only warnings.",
    .set_up = WithOptions<DoctorOptions, DeclareDoctor, RunDoctor>,
};

}  // namespace jobtop

#include "collectors/exits/task_events.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/genetlink.h>
#include <linux/taskstats.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "collectors/exits/netlink_socket.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

// The value of PROC_EVENT_FORK, whose name newer headers have moved.
constexpr uint32_t kForkEvent = 1;
constexpr size_t kEventOffset = MNL_NLMSG_HDRLEN + sizeof(cn_msg);

struct alignas(nlmsghdr) Request {
  explicit Request(uint16_t type) { mnl_nlmsg_put_header(bytes.data())->nlmsg_type = type; }
  Request(uint16_t family, uint8_t command, uint16_t attribute, const std::string& text)
      : Request(family) {
    *static_cast<genlmsghdr*>(mnl_nlmsg_put_extra_header(&header(), sizeof(genlmsghdr))) = {
        .cmd = command, .version = 1};
    mnl_attr_put_strz_check(&header(), bytes.size(), attribute, text.c_str());
  }

  nlmsghdr& header() { return *reinterpret_cast<nlmsghdr*>(bytes.data()); }

  std::array<char, 4096> bytes{};
};

absl::string_view AttributesOf(const nlmsghdr& message) {
  const size_t size = mnl_nlmsg_get_payload_len(&message);
  if (size < GENL_HDRLEN) return {};
  return {static_cast<const char*>(mnl_nlmsg_get_payload_offset(&message, GENL_HDRLEN)),
          size - GENL_HDRLEN};
}

// Returns the payload of the first attribute of that type.
absl::string_view FindAttribute(absl::string_view attributes, uint16_t type) {
  const char* end = attributes.data() + attributes.size();
  for (const auto* each = reinterpret_cast<const nlattr*>(attributes.data());
       mnl_attr_ok(each, static_cast<int>(end - reinterpret_cast<const char*>(each)));
       each = mnl_attr_next(each)) {
    if (mnl_attr_get_type(each) != type) continue;
    return {static_cast<const char*>(mnl_attr_get_payload(each)), mnl_attr_get_payload_len(each)};
  }
  return {};
}

std::string PossibleCpus(const Directory& sys) {
  std::string cpus = sys.Read("devices/system/cpu/possible", kKiB)
                         .value_or(absl::StrCat("0-", sysconf(_SC_NPROCESSORS_CONF) - 1));
  absl::StripAsciiWhitespace(&cpus);
  return cpus;
}

absl::StatusOr<uint16_t> FindTaskstatsFamily(const NetlinkSocket& socket) {
  uint16_t family = 0;
  Request lookup(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME, TASKSTATS_GENL_NAME);
  RETURN_IF_ERROR(socket.Call(lookup.header(), [&family](const nlmsghdr& reply) {
    const absl::string_view id = FindAttribute(AttributesOf(reply), CTRL_ATTR_FAMILY_ID);
    if (id.size() == sizeof family) std::memcpy(&family, id.data(), sizeof family);
  }));
  return family;
}

absl::Status TellConnector(const NetlinkSocket& socket, proc_cn_mcast_op operation) {
  Request request(NLMSG_DONE);
  auto* payload = static_cast<char*>(
      mnl_nlmsg_put_extra_header(&request.header(), sizeof(cn_msg) + sizeof operation));
  auto& message = *reinterpret_cast<cn_msg*>(payload);
  message.id = {.idx = CN_IDX_PROC, .val = CN_VAL_PROC};
  message.len = sizeof operation;
  std::memcpy(payload + sizeof(cn_msg), &operation, sizeof operation);
  return socket.Send(request.header());
}

absl::StatusOr<NetlinkSocket> OpenForBirths() {
  std::array<sock_filter, 4> only_forks = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, kEventOffset + offsetof(proc_event, what)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(kForkEvent), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
      BPF_STMT(BPF_RET | BPF_K, 0),
  }};
  return NetlinkSocket::Open(NETLINK_CONNECTOR, CN_IDX_PROC, only_forks);
}

// The source starts out paused.
class KernelTaskEvents final : public TaskEventSource {
 public:
  KernelTaskEvents(NetlinkSocket births, NetlinkSocket exits, uint16_t family, std::string all_cpus)
      : births_(std::move(births)),
        exits_(std::move(exits)),
        family_(family),
        all_cpus_(std::move(all_cpus)) {}
  // The kernel forgets a listener for exits once its socket is closed.
  ~KernelTaskEvents() override { StopBirths(); }

  std::vector<int> fds() const override { return {births_.fd(), exits_.fd()}; }

  void Pause(const std::vector<uint32_t>& cpus) override {
    StopBirths();
    // The kernel can carry out a request and drop its answer, if the socket is full. If records do
    // go on, the caller pauses again.
    TellTaskstats(TASKSTATS_CMD_ATTR_DEREGISTER_CPUMASK,
                  cpus.empty() ? all_cpus_ : absl::StrJoin(cpus, ","))
        .IgnoreError();
  }

  absl::Status Resume() override {
    RETURN_IF_ERROR(TellTaskstats(TASKSTATS_CMD_ATTR_REGISTER_CPUMASK, all_cpus_));
    if (hears_births_) return absl::OkStatus();
    RETURN_IF_ERROR(births_.SetMember(CN_IDX_PROC, true));
    RETURN_IF_ERROR(TellConnector(births_, PROC_CN_MCAST_LISTEN));
    hears_births_ = true;
    return absl::OkStatus();
  }

  TaskEvents Take() override {
    const bool exits_whole = exits_.Drain(std::bind_front(&KernelTaskEvents::Receive, this));
    TaskEvents events{.exits = std::exchange(received_, {})};
    // The connector stamps events with the monotonic clock (drivers/connector/cn_proc.c), which
    // stops while the node is suspended.
    const std::chrono::duration<double> monotonic =
        std::chrono::steady_clock::now().time_since_epoch();
    const double suspended = Uptime() - monotonic.count();
    const bool births_whole = births_.Drain([&events, suspended](const nlmsghdr& message) {
      proc_event event{};
      if (message.nlmsg_len < kEventOffset + sizeof event) return;
      std::memcpy(&event, reinterpret_cast<const char*>(&message) + kEventOffset, sizeof event);
      events.births.push_back(
          {.thread = event.event_data.fork.child_pid,
           .process = event.event_data.fork.child_tgid,
           .parent = event.event_data.fork.parent_tgid,
           .uptime = static_cast<double>(event.timestamp_ns) * 1e-9 + suspended});
    });
    events.some_lost = !exits_whole || !births_whole;
    events.uptime = Uptime();
    return events;
  }

 private:
  void Receive(const nlmsghdr& message) {
    // The last thread of several also brings their sum, as TASKSTATS_TYPE_AGGR_TGID
    // (kernel/taskstats.c). Counting that too would count the work twice.
    const absl::string_view thread = FindAttribute(AttributesOf(message), TASKSTATS_TYPE_AGGR_PID);
    if (auto exit = ParseTaskstats(FindAttribute(thread, TASKSTATS_TYPE_STATS)))
      received_.push_back(*std::move(exit));
  }

  absl::Status TellTaskstats(uint16_t attribute, const std::string& cpus) {
    Request request(family_, TASKSTATS_CMD_GET, attribute, cpus);
    return exits_.Call(request.header(), std::bind_front(&KernelTaskEvents::Receive, this));
  }

  // Before Linux 6.6 the kernel only counts its listeners, so each must sign off exactly once.
  // While there is another, it sends events to every member of the group
  // (drivers/connector/cn_proc.c).
  void StopBirths() {
    if (!std::exchange(hears_births_, false)) return;
    TellConnector(births_, PROC_CN_MCAST_IGNORE).IgnoreError();
    births_.SetMember(CN_IDX_PROC, false).IgnoreError();
  }

  const NetlinkSocket births_;
  const NetlinkSocket exits_;
  const uint16_t family_;
  const std::string all_cpus_;
  std::vector<TaskExit> received_;
  bool hears_births_ = false;
};

double CpuSecondsOf(const taskstats& record) {
  // Without delay accounting there are only the ticks that happened to fall on the thread.
  if (record.cpu_count == 0) return static_cast<double>(record.ac_utime + record.ac_stime) * 1e-6;
  // The kernel scheduler's count is up to a clock tick old, which can be most of a brief life. A
  // thread that never slept ran whenever it was not waiting for a CPU.
  constexpr uint64_t kLongestTick = 10'000'000;
  uint64_t nanoseconds = record.cpu_run_virtual_total;
  if (record.nvcsw == 0 && nanoseconds < kLongestTick) {
    nanoseconds = std::clamp(Excess(record.ac_etime * 1000, record.cpu_delay_total), nanoseconds,
                             nanoseconds + kLongestTick);
  }
  return static_cast<double>(nanoseconds) * 1e-9;
}

// Returns ac_tgid, or 0 if the record is too old to have it. RHEL 8's headers lack the field, which
// comes six counters after freepages_delay_total.
pid_t ProcessIn(absl::string_view bytes, uint16_t version) {
  constexpr uint16_t kFirstVersion = 12;
  constexpr size_t kOffset = offsetof(taskstats, freepages_delay_total) + 6 * sizeof(uint64_t);
  pid_t process = 0;
  if (version >= kFirstVersion && bytes.size() >= kOffset + sizeof process)
    std::memcpy(&process, bytes.data() + kOffset, sizeof process);
  return process;
}

// In some namespaces the kernel accepts a listener, and then tells it nothing.
bool ReportsATestThread(TaskEventSource& source) {
  pid_t id = 0;
  std::thread([&id] { id = static_cast<pid_t>(syscall(SYS_gettid)); }).join();
  const TaskEvents events = source.Take();
  return std::ranges::count(events.births, id, &TaskBirth::thread) > 0 &&
         std::ranges::count(events.exits, id, &TaskExit::thread) > 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<TaskEventSource>> ListenForTaskEvents(const Directory& sys) {
  ASSIGN_OR_RETURN(NetlinkSocket exits, NetlinkSocket::Open(NETLINK_GENERIC, 0));
  ASSIGN_OR_RETURN(const uint16_t family, FindTaskstatsFamily(exits));
  ASSIGN_OR_RETURN(NetlinkSocket births, OpenForBirths());
  auto source = std::make_unique<KernelTaskEvents>(std::move(births), std::move(exits), family,
                                                   PossibleCpus(sys));
  RETURN_IF_ERROR(source->Resume());
  if (!ReportsATestThread(*source)) return absl::UnavailableError("the kernel sends none");
  return source;
}

std::optional<TaskExit> ParseTaskstats(absl::string_view bytes) {
  constexpr uint16_t kVersionWithMovedFields = 15;  // Some releases of Linux 6.14 have this.
  constexpr uint8_t kLastOfProcess = 0x20;          // AGROUP in linux/acct.h.
  taskstats record{};
  if (bytes.size() < offsetof(taskstats, nivcsw)) return std::nullopt;
  std::memcpy(&record, bytes.data(), std::min(bytes.size(), sizeof record));
  if (record.version == kVersionWithMovedFields) return std::nullopt;
  return TaskExit{
      .thread = static_cast<pid_t>(record.ac_pid),
      .parent = static_cast<pid_t>(record.ac_ppid),
      .uid = record.ac_uid,
      .name = std::string(record.ac_comm, strnlen(record.ac_comm, sizeof record.ac_comm)),
      .lifetime_seconds = static_cast<double>(record.ac_etime) * 1e-6,
      .cpu_seconds = CpuSecondsOf(record),
      .faults = record.ac_minflt,
      .high_water_bytes = record.hiwater_rss * kKiB,
      .io = {.read_bytes = record.read_char,
             .write_bytes = record.write_char,
             .storage_read_bytes = record.read_bytes,
             .storage_write_bytes = record.write_bytes},
      .wait_status = record.ac_exitcode,
      .virtual_high_water_bytes = record.hiwater_vm * kKiB,
      .run_queue_seconds = static_cast<double>(record.cpu_delay_total) * 1e-9,
      .process = ProcessIn(bytes, record.version),
      .ends_process = (record.ac_flag & kLastOfProcess) != 0,
  };
}

}  // namespace jobtop

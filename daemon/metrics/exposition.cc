#include "daemon/metrics/exposition.h"

#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <fstream>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/instruments.h"
#include "common/text.h"
#include "common/units.h"
#include "common/version.h"
#include "daemon/records/part_filter.h"
#include "model/report/labels.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

// Collects series by metric. By Prometheus's convention, a metric whose name ends in _total is a
// counter, and any other is a gauge.
class Families {
 public:
  void Add(const std::string& name, const char* help, Labels labels, double value) {
    prometheus::MetricFamily& family = families_[name];
    if (family.name.empty())
      family = {.name = name,
                .help = help,
                .type = name.ends_with("_total") ? prometheus::MetricType::Counter
                                                 : prometheus::MetricType::Gauge};
    family.metric.push_back({.label = std::move(labels), .counter = {value}, .gauge = {value}});
  }

  // Adds the field of that name, if it is known.
  void AddField(const std::string& name, const char* help, const Labels& labels,
                const google::protobuf::Message& message, const char* field_name,
                double scale = 1) {
    using Field = google::protobuf::FieldDescriptor;
    const Field* field = message.GetDescriptor()->FindFieldByName(field_name);
    const google::protobuf::Reflection& values = *message.GetReflection();
    if (!values.HasField(message, field)) return;
    if (field->cpp_type() == Field::CPPTYPE_DOUBLE)
      return Add(name, help, labels, scale * values.GetDouble(message, field));
    Add(name, help, labels,
        field->cpp_type() == Field::CPPTYPE_UINT32
            ? values.GetUInt32(message, field)
            : static_cast<double>(values.GetUInt64(message, field)));
  }

  std::string Text() && {
    std::vector<prometheus::MetricFamily> all;
    all.reserve(families_.size());
    for (auto& [name, family] : families_) all.push_back(std::move(family));
    return prometheus::TextSerializer().Serialize(all);
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

void AddGpuSeries(const v1::Gpu& gpu, Labels labels, Families& out) {
  labels.push_back({"gpu", absl::StrCat(gpu.index())});
  labels.push_back({"uuid", EscapeForTerminal(gpu.uuid())});
  const auto add = [&](const char* name, const char* field, const char* help, double scale = 1) {
    out.AddField(absl::StrCat("jobtop_job_gpu_", name), help, labels, gpu, field, scale);
  };
  add("utilization_ratio", "utilization_percent",
      "The share of time in which the GPU runs a kernel.", 0.01);
  add("memory_used_bytes", "memory_used_bytes", "What the job's processes hold on the GPU.");
  add("memory_peak_bytes", "memory_peak_bytes",
      "The most that the job's processes have held on the GPU.");
  add("memory_limit_bytes", "memory_limit_bytes", "All of the GPU's memory.");
  add("energy_joules_total", "energy_joules", "The job's share of the GPU's energy.");
  add("power_watts", "power_watts", "The job's share of the GPU's power.");
  add("used_ratio", "used_percent", "How much of its part of the GPU the job uses.", 0.01);
  add("held_seconds_total", "held_seconds", "GPU time, split among the jobs that share the GPU.");
  add("idle_seconds_total", "idle_seconds", "The GPU time that the job did not use.");
  add("sm_active_seconds_total", "sm_active_seconds", "SM activity, summed over time.");
  add("sm_occupied_seconds_total", "sm_occupied_seconds", "SM occupancy, summed over time.");
  add("tensor_active_seconds_total", "tensor_active_seconds", "Time in which tensor cores worked.");
  add("memory_bandwidth_seconds_total", "memory_bandwidth_seconds",
      "The share of the memory's bandwidth that was used, summed over time.");
  add("nvlink_received_bytes_total", "nvlink_received_bytes", "Bytes received over NVLink.");
  add("nvlink_sent_bytes_total", "nvlink_sent_bytes", "Bytes sent over NVLink.");
  for (const std::string cause : {"heat", "power", "supply"}) {
    Labels of_cause = labels;
    of_cause.push_back({"cause", cause});
    out.AddField("jobtop_job_gpu_throttled_seconds_total",
                 "Time in which the card lowered its clock.", of_cause, gpu,
                 (cause + "_throttled_seconds").c_str());
  }
  for (const v1::GpuError& error : gpu.errors()) {
    Labels of_xid = labels;
    of_xid.push_back({"xid", absl::StrCat(error.xid())});
    out.Add("jobtop_job_gpu_errors_total", "The errors that the GPU's driver has reported.", of_xid,
            static_cast<double>(error.count()));
  }
  if (gpu.measured_seconds() > 0)
    out.Add("jobtop_job_gpu_busy_seconds_total", "Time in which the GPU ran a kernel.", labels,
            gpu.busy_seconds());
}

void AddJobSeries(const v1::Part& part, Families& out) {
  const Labels labels = {{"scheduler", part.scheduler()},
                         {"job_id", EscapeForTerminal(part.job_id())},
                         {"user", EscapeForTerminal(CachedUserName(part.uid()))}};
  const auto add = [&](const char* name, const google::protobuf::Message& message,
                       const char* field, const char* help) {
    out.AddField(absl::StrCat("jobtop_job_", name), help, labels, message, field);
  };
  const v1::Usage& usage = part.usage();
  out.Add("jobtop_job_running", "1 while the job is on this node, and 0 with its final values.",
          labels, part.closed() ? 0 : 1);
  out.Add("jobtop_job_start_time_seconds", "When the job came to this node.", labels,
          part.start_time());
  add("cpu_seconds_total", usage, "cpu_seconds",
      "User and system time of all that has run in the job.");
  add("cpu_system_seconds_total", usage, "cpu_system_seconds",
      "The share of it that was spent in the kernel.");
  add("cpu_throttled_seconds_total", usage, "cpu_throttled_seconds",
      "Time for which a quota held the job back.");
  add("profile_cpu_seconds_total", usage, "profiled_cpu_seconds",
      "The CPU time that was profiled. The other series of the profile are estimated shares of "
      "it.");
  add("profile_mpi_seconds_total", usage, "mpi_seconds", "CPU time spent in MPI.");
  add("profile_openmp_wait_seconds_total", usage, "openmp_wait_seconds",
      "CPU time spent waiting in an OpenMP runtime.");
  add("profile_gpu_wait_seconds_total", usage, "gpu_wait_seconds",
      "CPU time spent waiting in a GPU's driver.");
  add("profile_maths_seconds_total", usage, "maths_seconds", "CPU time spent in maths libraries.");
  add("profile_kernel_seconds_total", usage, "kernel_seconds",
      "CPU time spent in the kernel, other than for waiting.");
  add("cpu_limit_cpus", part.confinement(), "cpus",
      "The CPUs that its cgroup confines the job to.");
  add("memory_used_bytes", part.activity(), "memory_used_bytes",
      "Memory that the kernel could not simply drop.");
  add("memory_cache_bytes", part.activity(), "cache_bytes", "Page cache.");
  add("memory_swap_bytes", part.activity(), "swap_bytes", "Memory that is swapped out.");
  add("memory_peak_bytes", usage, "memory_peak_bytes",
      "The most memory used, spikes between samples included.");
  add("memory_limit_bytes", part.confinement(), "memory_bytes", "The limit of the job's cgroup.");
  add("oom_kills_total", usage, "oom_kills", "Processes killed for lack of memory.");
  out.Add("jobtop_job_stalled", "1 while the job makes no progress on this node.", labels,
          !part.closed() && part.progress().has_stalled_since_time() ? 1 : 0);
  add("processes", part.activity(), "process_count", "Processes, without the scheduler's own.");
  add("read_bytes_total", usage, "read_bytes", "Bytes through read calls.");
  add("written_bytes_total", usage, "write_bytes", "Bytes through write calls.");
  add("storage_read_bytes_total", usage, "storage_read_bytes", "Bytes fetched from storage.");
  add("storage_written_bytes_total", usage, "storage_write_bytes", "Bytes sent to storage.");
  add("cpu_energy_joules_total", part.equipment().totals(), "cpu_energy_joules",
      "An estimate of the job's share of the processors' and memory's energy.");
  for (const v1::Gpu& gpu : part.equipment().gpus()) AddGpuSeries(gpu, labels, out);
}

// Adds the series that Jobstats reads, with the meanings that Princeton's cgroup_exporter gives
// them.
void AddJobstatsSeries(const v1::Part& part, Families& out) {
  const Labels labels = {{"jobid", EscapeForTerminal(part.job_id())}, {"step", ""}, {"task", ""}};
  const auto limit = [&part](bool is_confined) -> const v1::Resources& {
    return is_confined ? part.confinement() : part.node_size();
  };
  out.AddField("cgroup_cpu_total_seconds", "CPU time.", labels, part.usage(), "cpu_seconds");
  out.AddField("cgroup_cpu_user_seconds", "CPU time in user mode.", labels, part.usage(),
               "cpu_user_seconds");
  out.AddField("cgroup_cpu_system_seconds", "CPU time in the kernel.", labels, part.usage(),
               "cpu_system_seconds");
  out.AddField("cgroup_cpus", "CPUs.", labels, limit(part.confinement().has_cpus()), "cpus");
  out.AddField("cgroup_memory_total_bytes", "The limit on memory.", labels,
               limit(part.confinement().has_memory_bytes()), "memory_bytes");
  out.Add("cgroup_uid", "The owner.", {labels.front()}, part.uid());
  const v1::Activity& now = part.activity();
  if (!now.has_memory_used_bytes()) return;
  out.Add("cgroup_memory_rss_bytes", "Memory used that is not shared.", labels,
          static_cast<double>(Excess(now.memory_used_bytes(), now.tmpfs_bytes())));
  out.Add("cgroup_memory_shmem_bytes", "Shared memory and tmpfs files.", labels,
          static_cast<double>(now.tmpfs_bytes()));
  out.Add("cgroup_memory_cache_bytes", "Page cache and shared memory.", labels,
          static_cast<double>(now.cache_bytes() + now.tmpfs_bytes()));
  out.Add("cgroup_memory_used_bytes", "Memory used and page cache.", labels,
          static_cast<double>(now.memory_used_bytes() + now.cache_bytes()));
}

void AddOwnSeries(const LiveParts& live_parts, Families& out) {
  out.Add("jobtop_build_info", "The daemon's version.", {{"version", Version()}}, 1);
  out.Add("process_cpu_seconds_total", "The daemon's CPU time.", {}, OwnCpuSeconds());
  double size = 0;
  double resident = 0;
  if (std::ifstream("/proc/self/statm") >> size >> resident)
    out.Add("process_resident_memory_bytes", "The daemon's resident memory.", {},
            resident * getpagesize());
  out.Add("jobtop_ticks_total", "Samples of the whole node.", {},
          static_cast<double>(live_parts.progress().ticks));
  out.Add("jobtop_interval_seconds", "The time between samples, which the CPU budget can lengthen.",
          {}, live_parts.interval_seconds());
  for (const auto& [name, tally] : Timed::SinceStart()) {
    const Labels labels = {{"category", std::string(name.category)},
                           {"function", std::string(name.function)}};
    out.Add("jobtop_operations_total", "Calls of an operation of the performance log.", labels,
            static_cast<double>(tally.count));
    out.Add("jobtop_operation_seconds_total", "Their time on the clock.", labels,
            tally.measures[0].total);
    out.Add("jobtop_operation_cpu_seconds_total", "Their CPU time.", labels,
            tally.measures[1].total + tally.measures[2].total);
  }
  for (const auto& [kind, incident] :
       {std::pair("store", Incident::kStoreError),
        std::pair("scheduler", Incident::kSchedulerError),
        std::pair("archive", Incident::kPushError), std::pair("reload", Incident::kReloadError)})
    out.Add("jobtop_errors_total", "Attempts that failed.", {{"kind", kind}},
            static_cast<double>(IncidentCount(incident)));
  for (const auto& [kind, incident] : {std::pair("finished_job", Incident::kDroppedPart),
                                       std::pair("exit_records", Incident::kDroppedExits),
                                       std::pair("stalled_read", Incident::kStalledRead),
                                       std::pair("call", Incident::kRefusedCall),
                                       std::pair("connection", Incident::kRefusedConnection)})
    out.Add("jobtop_drops_total", "What was lost, left behind or refused.", {{"kind", kind}},
            static_cast<double>(IncidentCount(incident)));
}

void AddStoreSeries(const StoreStatus& store, Families& out) {
  const auto add = [&out](const char* name, const char* help, auto value) {
    out.Add(absl::StrCat("jobtop_store_", name), help, {}, static_cast<double>(value));
  };
  add("lost_parts_total", "Finished parts that were lost before the archive had them.",
      store.lost_parts);
  if (!store.has_folder) return;
  add("used_bytes", "The size of the store's database.", store.bytes);
  add("limit_bytes", "The most that the store's files may take.", store.max_bytes);
  add("damaged_records", "Records that were found to be unreadable.", store.damaged_records);
  if (store.feeds_archive)
    add("unpushed_parts", "Stored parts that the archive does not have yet.", store.unpushed_parts);
  if (store.room_seconds)
    add("room_seconds", "How long a finished job stays until its room is needed.",
        *store.room_seconds);
}

bool IsExposed(const v1::Part& part) { return part.scheduler() != kUntracked && part.has_uid(); }

}  // namespace

void Exposition::AddClosed(const v1::Part& part) {
  constexpr size_t kMostFinished = 2000;
  if (!IsExposed(part)) return;
  v1::Part figures = part;
  StripDetails(figures);
  const absl::MutexLock lock(&mutex_);
  finished_.push_back({std::make_shared<PartRecord>(PartRecord{.part = std::move(figures)})});
  if (finished_.size() > kMostFinished) finished_.pop_front();
}

std::string Exposition::Scrape(bool with_jobstats) {
  const Timed timed({"metrics", "Scrape"});
  std::vector<SharedPart> records = live_parts_.Find(IsExposed);
  {
    const absl::MutexLock lock(&mutex_);
    for (Finished& each : finished_) {
      records.push_back(each.record);
      ++each.scrapes;
    }
    while (!finished_.empty() && finished_.front().scrapes == kFinalScrapes) finished_.pop_front();
  }
  // A job's latest part stands for the job. To Prometheus, a new part looks like a reset of the
  // counters.
  std::map<std::string, const v1::Part*> latest;
  for (const SharedPart& record : records) {
    const v1::Part*& part = latest[record->part.job_id()];
    if (part == nullptr || record->part.sequence() >= part->sequence()) part = &record->part;
  }
  Families families;
  AddOwnSeries(live_parts_, families);
  AddStoreSeries(history_.Status(), families);
  for (const auto& [id, part] : latest) {
    AddJobSeries(*part, families);
    if (with_jobstats) AddJobstatsSeries(*part, families);
  }
  return std::move(families).Text();
}

}  // namespace jobtop

// The files are described in Documentation/gpu/amdgpu/thermal.rst and driver-misc.rst, and those of
// processes in drivers/gpu/drm/amd/amdkfd/kfd_process.c.
#include "collectors/gpu/amd.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "collectors/gpu/amd_topology.h"
#include "collectors/kernel_text.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/units.h"

namespace jobtop {
namespace {

class AmdLibrary final : public GpuLibrary {
 public:
  AmdLibrary(KernelRoots roots, std::shared_ptr<GpuCalls> calls)
      : roots_(std::move(roots)), calls_(std::move(calls)) {}
  ~AmdLibrary() override { Detach(); }
  AmdLibrary(const AmdLibrary&) = delete;
  AmdLibrary& operator=(const AmdLibrary&) = delete;

  absl::Status Attach(const std::set<std::string>& closed_cards) override {
    Detach();
    gpus_ = ListAmdGpus(roots_);
    if (gpus_.empty()) return absl::NotFoundError("sysfs has no GPU of AMD's");
    closed_cards_ = closed_cards;
    const absl::MutexLock lock(&mutex_);
    sums_.assign(gpus_.size(), {});
    is_stopping_ = false;
    sampler_ = std::thread(&AmdLibrary::KeepSampling, this);
    return absl::OkStatus();
  }

  void Detach() override {
    if (!sampler_.joinable()) return;
    {
      const absl::MutexLock lock(&mutex_);
      is_stopping_ = true;
    }
    sampler_.join();
  }

  std::vector<GpuReading> Read() override {
    const std::vector<std::string> processes = PathsIn(roots_.sys + "/class/kfd/kfd/proc");
    const absl::MutexLock lock(&mutex_);
    std::vector<GpuReading> readings;
    for (size_t index = 0; index < gpus_.size(); ++index) {
      const AmdGpu& gpu = gpus_[index];
      GpuReading& reading =
          readings.emplace_back(GpuReading{.identity = gpu.identity, .is_closed = IsClosed(index)});
      if (reading.is_closed) continue;
      if (sums_[index].samples == 0) AddSample(index);
      const LevelSums sums = std::exchange(sums_[index], {});
      reading.utilization = sums.busy.Get();
      reading.memory_busy = sums.memory_busy.Get();
      reading.card_watts = sums.watts.Get();
      reading.processes = ProcessesOn(gpu, processes);
      if (!gpu.identity.is_slice)
        reading.memory_used_bytes =
            Number({"mem_info_vram_used", "GPU memory"}, gpu.device_folder, index);
    }
    return readings;
  }

 private:
  class Mean {
   public:
    void Add(std::optional<uint64_t> value, double scale) {
      sum_ += scale * static_cast<double>(value.value_or(0));
      count_ += value ? 1 : 0;
    }
    std::optional<double> Get() const {
      return count_ > 0 ? std::optional(sum_ / count_) : std::nullopt;
    }

   private:
    double sum_ = 0;
    int count_ = 0;
  };
  struct LevelSums {
    int samples = 0;
    Mean busy, memory_busy, watts;
  };

  bool IsClosed(size_t index) const { return closed_cards_.contains(gpus_[index].identity.card); }

  std::optional<uint64_t> Number(GpuCall file, const std::string& folder, size_t index) const {
    std::optional<uint64_t> number;
    const auto read_file = [&] {
      const UniqueFd fd(open(absl::StrCat(folder, "/", file.name).c_str(), O_RDONLY | O_CLOEXEC));
      std::array<char, 32> text{};
      if (!fd.valid() || read(fd.get(), text.data(), text.size() - 1) < 0) {
        return errno == ENOENT || errno == EOPNOTSUPP
                   ? absl::UnimplementedError("the card does not support it")
                   : absl::InternalError(ErrnoText(errno));
      }
      number = FirstNumber(text.data());
      return number ? absl::OkStatus() : absl::InternalError("the file holds no number");
    };
    calls_->Make(file, static_cast<int>(index), read_file).IgnoreError();
    return number;
  }

  void AddSample(size_t index) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const AmdGpu& gpu = gpus_[index];
    LevelSums& sums = sums_[index];
    ++sums.samples;
    // These two files cover the whole card.
    if (!gpu.identity.is_slice) {
      const auto share = [&](GpuCall file) {
        const std::optional<uint64_t> percent = Number(file, gpu.device_folder, index);
        return percent <= 100U ? percent : std::nullopt;
      };
      sums.busy.Add(share({"gpu_busy_percent", "utilisation"}), 0.01);
      sums.memory_busy.Add(share({"mem_busy_percent", "the memory's activity"}), 0.01);
    }
    if (gpu.power_folder.empty()) return;
    // The MI300 has only the second file, and earlier cards only the first.
    const bool has_average = access((gpu.power_folder + "/power1_average").c_str(), F_OK) == 0;
    sums.watts.Add(
        Number({has_average ? "power1_average" : "power1_input", "power"}, gpu.power_folder, index),
        1e-6);
  }

  // The files tell only of this instant. Reading them at the daemon's regular ticks could always
  // hit the same phase of periodic work, so they are read at random times.
  void KeepSampling() ABSL_LOCKS_EXCLUDED(mutex_) {
    std::minstd_rand random{std::random_device()()};
    std::uniform_real_distribution gap_seconds(0.1, 0.9);
    const absl::MutexLock lock(&mutex_);
    while (!Clock::Real().Await(mutex_, absl::Condition(&is_stopping_),
                                Uptime() + gap_seconds(random))) {
      for (size_t index = 0; index < gpus_.size(); ++index) {
        if (!IsClosed(index)) AddSample(index);
      }
    }
  }

  // A process has a file for every GPU that it may use, and memory only on those that it does use.
  static GpuProcesses ProcessesOn(const AmdGpu& gpu, const std::vector<std::string>& folders) {
    GpuProcesses processes;
    for (const std::string& folder : folders) {
      const std::optional<uint32_t> pid = ParseUnsigned32(folder.substr(folder.rfind('/') + 1));
      const auto bytes = FirstNumber(FirstLineOf(absl::StrCat(folder, "/vram_", gpu.gpu_id)));
      if (pid && bytes > 0U) processes[static_cast<pid_t>(*pid)].memory_bytes = bytes;
    }
    return processes;
  }

  const KernelRoots roots_;
  const std::shared_ptr<GpuCalls> calls_;
  // These two change only while there is no sampler.
  std::vector<AmdGpu> gpus_;
  std::set<std::string> closed_cards_;
  absl::Mutex mutex_;
  std::vector<LevelSums> sums_ ABSL_GUARDED_BY(mutex_);
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread sampler_;
};

}  // namespace

std::unique_ptr<GpuLibrary> MakeAmdLibrary(const KernelRoots& roots,
                                           std::shared_ptr<GpuCalls> calls) {
  return std::make_unique<AmdLibrary>(roots, std::move(calls));
}

}  // namespace jobtop

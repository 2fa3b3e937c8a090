#include "model/advice/waiting_cause.h"

#include "model/gpu_use.h"
#include "model/waiting.h"

namespace jobtop {
namespace {

// A running job that only waits may have hung too recently for its nodes to say so.
bool MayHang(const Evidence& evidence) {
  const v1::Activity& now = evidence.run.activity();
  return evidence.run.progress().has_stalled_since_time() ||
         (evidence.is_running() && WaitingPercent(now) > 0.97 * now.cpu_percent());
}

}  // namespace

std::optional<WaitingCause> FindWaitingCause(const Evidence& evidence) {
  using Kind = WaitingCause::Kind;
  const CpuProfile& profile = evidence.profile;
  // Where GPUs do the work, the CPUs' figures do not show who had the most of it.
  const bool uses_gpus = HasWorkingGpu(evidence.run.equipment()) || profile.gpu_wait >= 0.05;
  if (evidence.mutual_waiting() < kMuchWaiting || uses_gpus || MayHang(evidence))
    return std::nullopt;
  // While a rank waits in MPI, its other threads wait in OpenMP. So the ranks are judged first.
  const std::optional<RankBalance> ranks = RankBalanceOf(evidence.run);
  if (ranks && ranks->cause != RankBalance::Cause::kCommunication)
    return WaitingCause{.kind = Kind::kUnevenRanks, .ranks = *ranks};
  // Ranks and threads also wait when a job hangs just before it is stopped, or when a rank dies.
  if (!evidence.ended_well() && !evidence.is_running()) return std::nullopt;
  if (ranks) {
    return WaitingCause{.kind = Kind::kPoorScaling,
                        .ranks = *ranks,
                        .slack = ranks->culprit_in_mpi * ranks->share_of_job};
  }
  if (profile.openmp_wait < kMuchWaiting || profile.openmp_wait < 4 * profile.mpi)
    return std::nullopt;
  return WaitingCause{.kind = Kind::kOpenMp, .slack = profile.openmp_wait};
}

}  // namespace jobtop

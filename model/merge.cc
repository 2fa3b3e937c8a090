#include "model/merge.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace jobtop {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// How a figure of v1::Usage merges over the parts of one node. Over nodes, every figure is summed.
enum class FigureKind {
  kCounter,  // The figure accumulates, so the parts' values add up.
  kLevel,    // The figure is the highest that something reached, so the highest value stands.
};

// Every field of v1::Usage needs a case here. A field without one is left out of every total.
std::optional<FigureKind> KindOfFigure(const FieldDescriptor& field) {
  using Usage = v1::Usage;
  switch (field.number()) {
    case Usage::kCpuSecondsFieldNumber:
    case Usage::kCpuUserSecondsFieldNumber:
    case Usage::kCpuSystemSecondsFieldNumber:
    case Usage::kCpuThrottledSecondsFieldNumber:
    case Usage::kOomKillsFieldNumber:
    case Usage::kReadBytesFieldNumber:
    case Usage::kWriteBytesFieldNumber:
    case Usage::kStorageReadBytesFieldNumber:
    case Usage::kStorageWriteBytesFieldNumber:
    case Usage::kCpuWaitSecondsFieldNumber:
    case Usage::kMemoryWaitSecondsFieldNumber:
    case Usage::kIoWaitSecondsFieldNumber:
    case Usage::kRunQueueSecondsFieldNumber:
    case Usage::kProfiledCpuSecondsFieldNumber:
    case Usage::kMpiSecondsFieldNumber:
    case Usage::kOpenmpWaitSecondsFieldNumber:
    case Usage::kGpuWaitSecondsFieldNumber:
    case Usage::kMathsSecondsFieldNumber:
    case Usage::kKernelSecondsFieldNumber:
    case Usage::kProfileSamplesFieldNumber:
    case Usage::kNeighbourCpuSecondsFieldNumber:
      return FigureKind::kCounter;
    case Usage::kMemoryPeakBytesFieldNumber:
    case Usage::kMemoryPeakUpperBytesFieldNumber:
    case Usage::kMemoryNeedBytesFieldNumber:
    case Usage::kTmpfsPeakBytesFieldNumber:
    case Usage::kCachePeakBytesFieldNumber:
    case Usage::kSwapPeakBytesFieldNumber:
    case Usage::kVirtualPeakBytesFieldNumber:
    case Usage::kKernelPeakBytesFieldNumber:
    case Usage::kLockedFilePeakBytesFieldNumber:
    case Usage::kReusedFilePeakBytesFieldNumber:
    case Usage::kHugePagePeakBytesFieldNumber:
      return FigureKind::kLevel;
    default:
      return std::nullopt;
  }
}

std::vector<const FieldDescriptor*> KnownFields(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

// Sets the field of `total` to the higher of its two values, or else to their sum. The field must
// be a double or a uint64.
void MergeField(const FieldDescriptor* field, const Message& addend, bool keep_higher,
                Message& total) {
  const google::protobuf::Reflection& access = *addend.GetReflection();
  const auto merge = [keep_higher](auto a, auto b) { return keep_higher ? std::max(a, b) : a + b; };
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
    access.SetDouble(&total, field,
                     merge(access.GetDouble(total, field), access.GetDouble(addend, field)));
  } else {
    access.SetUInt64(&total, field,
                     merge(access.GetUInt64(total, field), access.GetUInt64(addend, field)));
  }
}

// Reflection is slow, and most nodes have one part, whose figures need only be copied.
bool CopyIfFirst(const Message& addend, Message& total) {
  if (total.ByteSizeLong() > 0) return false;
  total.MergeFrom(addend);
  return true;
}

void SumFields(const Message& addend, Message& total) {
  if (CopyIfFirst(addend, total)) return;
  for (const FieldDescriptor* field : KnownFields(addend))
    MergeField(field, addend, /*keep_higher=*/false, total);
}

// If an addend has a peak but no upper bound for it, or no need, the total cannot have one either.
void AddUsage(const v1::Usage& addend, bool over_time, v1::Usage& total) {
  if (CopyIfFirst(addend, total)) return;
  const auto unbounded = [](const v1::Usage& usage) {
    return usage.has_memory_peak_bytes() && !usage.has_memory_peak_upper_bytes();
  };
  const bool total_is_unbounded = unbounded(addend) || unbounded(total);
  const auto lacks_need = [](const v1::Usage& usage) {
    return usage.memory_peak_bytes() > 0 && !usage.has_memory_need_bytes();
  };
  const bool total_lacks_need = lacks_need(addend) || lacks_need(total);
  for (const FieldDescriptor* field : KnownFields(addend)) {
    if (const std::optional<FigureKind> kind = KindOfFigure(*field))
      MergeField(field, addend, over_time && kind == FigureKind::kLevel, total);
  }
  if (total_lacks_need) total.clear_memory_need_bytes();
  if (total_is_unbounded) total.clear_memory_peak_upper_bytes();
}

// Every source needs a place in this function, which starts with the one that misses the most.
v1::Source LessReliable(v1::Source a, v1::Source b) {
  if (!v1::Source_IsValid(a)) std::swap(a, b);
  for (const v1::Source source : {v1::SOURCE_PROC, v1::SOURCE_WAIT, v1::SOURCE_EXITS}) {
    if (a == source || b == source) return source;
  }
  // A source that only a newer daemon knows is not assumed to be as complete as a cgroup.
  if (!v1::Source_IsValid(b)) return b;
  return a == v1::SOURCE_CGROUP || b == v1::SOURCE_CGROUP ? v1::SOURCE_CGROUP
                                                          : v1::SOURCE_UNSPECIFIED;
}

}  // namespace

void AddOverTime(const v1::Usage& part, v1::Usage& total) {
  AddUsage(part, /*over_time=*/true, total);
}

void AddOverNodes(const v1::Usage& node, v1::Usage& total) {
  AddUsage(node, /*over_time=*/false, total);
}

void AddActivity(const v1::Activity& activity, v1::Activity& total) { SumFields(activity, total); }

void AddMeters(const v1::Meters& meters, v1::Meters& total) { SumFields(meters, total); }

void AddSurvey(const v1::Survey& survey, v1::Survey& total) { SumFields(survey, total); }

void AddProvenance(const v1::Provenance& provenance, v1::Provenance& total) {
  total.set_cpu(LessReliable(total.cpu(), provenance.cpu()));
  total.set_memory(LessReliable(total.memory(), provenance.memory()));
  total.set_io(LessReliable(total.io(), provenance.io()));
  total.set_commands(LessReliable(total.commands(), provenance.commands()));
  total.set_interval_seconds(std::max(total.interval_seconds(), provenance.interval_seconds()));
  for (const int gap : provenance.gaps()) AddGap(static_cast<v1::Gap>(gap), total);
}

void AddGap(v1::Gap gap, v1::Provenance& provenance) {
  if (!HasGap(provenance, gap)) provenance.add_gaps(gap);
}

bool HasGap(const v1::Provenance& provenance, v1::Gap gap) {
  return std::ranges::find(provenance.gaps(), gap) != provenance.gaps().end();
}

void AddSteps(const Steps& steps, Steps& total) {
  for (const v1::Step& step : steps) {
    const auto same = std::find_if(total.begin(), total.end(), [&step](const v1::Step& other) {
      return other.name() == step.name();
    });
    if (same == total.end()) {
      *total.Add() = step;
      continue;
    }
    same->set_start_time(std::min(same->start_time(), step.start_time()));
    if (same->has_end_time() && step.has_end_time()) {
      same->set_end_time(std::max(same->end_time(), step.end_time()));
    } else {
      same->clear_end_time();
    }
  }
}

}  // namespace jobtop

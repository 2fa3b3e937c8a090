#include "model/merge.h"

#include <algorithm>
#include <array>

namespace jobtop {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Whether a figure of Usage is a level, as opposed to a counter.
bool IsLevel(const FieldDescriptor& field) {
  using Usage = v1::Usage;
  constexpr std::array kLevels = {
      Usage::kMemoryPeakBytesFieldNumber,     Usage::kMemoryPeakUpperBytesFieldNumber,
      Usage::kTmpfsPeakBytesFieldNumber,      Usage::kCachePeakBytesFieldNumber,
      Usage::kSwapPeakBytesFieldNumber,       Usage::kVirtualPeakBytesFieldNumber,
      Usage::kMemoryNeedBytesFieldNumber,     Usage::kKernelPeakBytesFieldNumber,
      Usage::kLockedFilePeakBytesFieldNumber, Usage::kReusedFilePeakBytesFieldNumber,
      Usage::kHugePagePeakBytesFieldNumber};
  return std::ranges::count(kLevels, field.number()) > 0;
}

// Goes by the message's descriptor, so that a new counter merges without a change here.
void AddFields(const Message& addend, bool keep_highest_peak, Message& total) {
  const google::protobuf::Reflection& access = *addend.GetReflection();
  std::vector<const FieldDescriptor*> known;
  access.ListFields(addend, &known);
  for (const FieldDescriptor* field : known) {
    const bool highest = keep_highest_peak && IsLevel(*field);
    const auto add = [highest](auto a, auto b) { return highest ? std::max(a, b) : a + b; };
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
      access.SetDouble(&total, field,
                       add(access.GetDouble(total, field), access.GetDouble(addend, field)));
    } else {
      access.SetUInt64(&total, field,
                       add(access.GetUInt64(total, field), access.GetUInt64(addend, field)));
    }
  }
}

// A share that lacks an upper figure or a need leaves the total without one.
void AddUsage(const v1::Usage& share, bool keep_highest_peak, v1::Usage& total) {
  const auto unbounded = [](const v1::Usage& usage) {
    return usage.has_memory_peak_bytes() && !usage.has_memory_peak_upper_bytes();
  };
  const bool total_is_unbounded = unbounded(share) || unbounded(total);
  const auto lacks_need = [](const v1::Usage& usage) {
    return usage.memory_peak_bytes() > 0 && !usage.has_memory_need_bytes();
  };
  const bool total_lacks_need = lacks_need(share) || lacks_need(total);
  AddFields(share, keep_highest_peak, total);
  if (total_lacks_need) total.clear_memory_need_bytes();
  if (total_is_unbounded) total.clear_memory_peak_upper_bytes();
}

v1::Source Weaker(v1::Source a, v1::Source b) {
  for (const v1::Source source : {v1::SOURCE_PROC, v1::SOURCE_WAIT, v1::SOURCE_EXITS}) {
    if (a == source || b == source) return source;
  }
  return std::max(a, b);
}

}  // namespace

void AddOverTime(const v1::Usage& stay, v1::Usage& total) {
  AddUsage(stay, /*keep_highest_peak=*/true, total);
}

void AddOverNodes(const v1::Usage& node, v1::Usage& total) {
  AddUsage(node, /*keep_highest_peak=*/false, total);
}

void AddActivity(const v1::Activity& activity, v1::Activity& total) {
  AddFields(activity, /*keep_highest_peak=*/false, total);
}

void AddMeters(const v1::Meters& meters, v1::Meters& total) {
  AddFields(meters, /*keep_highest_peak=*/false, total);
}

void AddSurvey(const v1::Survey& survey, v1::Survey& total) {
  total.set_looks(total.looks() + survey.looks());
  total.set_busy_threads(total.busy_threads() + survey.busy_threads());
  total.set_crowded_threads(total.crowded_threads() + survey.crowded_threads());
  total.set_crowded_cpus(total.crowded_cpus() + survey.crowded_cpus());
  total.set_blocked(total.blocked() + survey.blocked());
}

void AddProvenance(const v1::Provenance& provenance, v1::Provenance& total) {
  total.set_cpu(Weaker(total.cpu(), provenance.cpu()));
  total.set_memory(Weaker(total.memory(), provenance.memory()));
  total.set_io(Weaker(total.io(), provenance.io()));
  total.set_commands(Weaker(total.commands(), provenance.commands()));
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

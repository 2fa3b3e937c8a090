// Each series is two lists of codes: its buckets' means, and then their peaks. A code is given by
// its distance from the one before it or, where that is shorter for a list of peaks, from the mean
// of its bucket. Every decision goes through an arithmetic coder, whose models start afresh with
// each list. So a steady or idle series takes a few bytes, and a noisy one about a byte for each
// value.
#include "daemon/records/timeline_codec.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "daemon/records/bit_coder.h"
#include "daemon/records/three_digits.h"

namespace jobtop {
namespace {

using Codes = std::vector<int>;
using Doubles = google::protobuf::RepeatedField<double>;

// This code stands for the next of the values that were left in the series.
constexpr int kUnrounded = -1;

// No message that a daemon accepts has this many values.
constexpr uint32_t kMostCodes = 1 << 23;

// In the functions that take a coder, a decoder ignores the value that it is given. Both kinds of
// coder return the value that was coded.
bool CodeEvenBit(auto& coder, bool bit) {
  BitModel even;
  return coder.Code(bit, even);
}

// Codes a number from 1 to 2^kWidths - 1 as the place of its highest bit, which is worth
// modelling, and its lower bits, which are noise.
template <size_t kWidths>
uint32_t CodePositive(auto& coder, uint32_t number, std::array<BitModel, kWidths>& widths) {
  const uint32_t place = std::bit_width(number) - 1;
  uint32_t node = 1;
  for (uint32_t bit = kWidths / 2; bit > 0; bit /= 2)
    node = 2 * node + coder.Code((place & bit) != 0, widths[node]);
  uint32_t coded = 1;
  for (uint32_t bit = (1U << (node - kWidths)) / 2; bit > 0; bit /= 2)
    coded = 2 * coded + CodeEvenBit(coder, (number & bit) != 0);
  return coded;
}

// What one list's codes so far say about the next.
class ListModel {
 public:
  int Code(auto& coder, int code, int expected, bool is_mean_zero) {
    was_zero_ = coder.Code(code == 0, zero_[was_zero_ + 2 * is_mean_zero]);
    if (was_zero_) return 0;
    was_expected_ = coder.Code(code == expected, expected_[was_expected_]);
    if (was_expected_) return expected;
    if (coder.Code(code == kUnrounded, unrounded_)) return kUnrounded;
    const bool is_lower = coder.Code(code < expected, lower_);
    const auto distance = static_cast<int>(CodePositive(coder, std::abs(code - expected), widths_));
    return is_lower ? expected - distance : expected + distance;
  }

 private:
  std::array<BitModel, 4> zero_;
  std::array<BitModel, 2> expected_;
  BitModel unrounded_;
  BitModel lower_;
  std::array<BitModel, 16> widths_;
  bool was_zero_ = false;
  bool was_expected_ = false;
};

// Whether the peaks are closer to their means than to each other.
bool PeaksFollowMeans(const Codes& peaks, const Codes& means) {
  int gain_bits = 0;
  int last = 0;
  for (size_t i = 0; i < peaks.size() && i < means.size(); ++i) {
    if (peaks[i] <= 0) continue;
    if (means[i] > 0) {
      gain_bits += static_cast<int>(std::bit_width<unsigned>(std::abs(peaks[i] - last))) -
                   static_cast<int>(std::bit_width<unsigned>(std::abs(peaks[i] - means[i])));
    }
    last = peaks[i];
  }
  return gain_bits > 0;
}

// Codes one list. `means` is empty unless the list holds peaks, and `length` is that of the list
// before. Returns false if a decoder meets what no encoder writes.
bool CodeList(auto& coder, Codes& codes, const Codes& means, uint32_t& length) {
  if (!CodeEvenBit(coder, codes.size() == length)) {
    std::array<BitModel, 32> widths;
    length = CodePositive(coder, codes.size() + 1, widths) - 1;
  }
  if (length > kMostCodes) return false;
  const bool follows_means = !means.empty() && CodeEvenBit(coder, PeaksFollowMeans(codes, means));
  codes.resize(length);
  ListModel model;
  int last = 0;
  for (size_t i = 0; i < length; ++i) {
    const int mean = i < means.size() ? means[i] : kUnrounded;
    const int code =
        model.Code(coder, codes[i], follows_means && mean > 0 ? mean : last, mean == 0);
    if (code < kUnrounded || code >= kCodeCount) return false;
    codes[i] = code;
    if (code > 0) last = code;
  }
  return true;
}

// Takes out each value that is exactly a code's number times `unit`.
Codes ExtractCodes(Doubles& values, double unit) {
  Codes codes;
  codes.reserve(values.size());
  int left = 0;
  for (const double value : values) {
    const std::optional<int> code = CodeAbove(value / unit);
    const bool is_exact = code && NumberOfCode(*code) * unit == value && !std::signbit(value);
    codes.push_back(is_exact ? *code : kUnrounded);
    if (!is_exact) values[left++] = value;
  }
  values.Truncate(left);
  return codes;
}

bool RestoreValues(const Codes& codes, double unit, Doubles& values) {
  Doubles unrounded;
  unrounded.Swap(&values);
  values.Reserve(static_cast<int>(codes.size()));
  int next = 0;
  for (const int code : codes) {
    if (code == kUnrounded && next == unrounded.size()) return false;
    values.Add(code == kUnrounded ? unrounded[next++] : NumberOfCode(code) * unit);
  }
  return next == unrounded.size();
}

}  // namespace

std::string ExtractRoundedValues(v1::Timeline& timeline) {
  BitEncoder encoder;
  uint32_t length = 0;
  for (v1::Series& series : *timeline.mutable_series()) {
    Codes means = ExtractCodes(*series.mutable_totals(), timeline.bucket_seconds());
    Codes peaks = ExtractCodes(*series.mutable_peaks(), 1);
    CodeList(encoder, means, {}, length);
    CodeList(encoder, peaks, means, length);
  }
  return std::move(encoder).Finish();
}

bool RestoreRoundedValues(absl::string_view coded, v1::Timeline& timeline) {
  BitDecoder decoder(coded);
  uint32_t length = 0;
  for (v1::Series& series : *timeline.mutable_series()) {
    Codes means;
    Codes peaks;
    if (!CodeList(decoder, means, {}, length) || !CodeList(decoder, peaks, means, length) ||
        !RestoreValues(means, timeline.bucket_seconds(), *series.mutable_totals()) ||
        !RestoreValues(peaks, 1, *series.mutable_peaks()))
      return false;
  }
  return true;
}

}  // namespace jobtop

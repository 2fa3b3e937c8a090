// A binary arithmetic coder. A bit that its model expects takes much less than one bit of output.
// The encoder and the decoder have the same functions, so one template can describe a format for
// both. All of it is part of the stored format.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"

namespace jobtop {

// Learns how likely one decision is to be 1.
class BitModel {
 public:
  uint32_t chance() const { return chance_; }  // Out of 65,536, and never 0 or all of them.

  void Learn(bool bit) {
    chance_ += ((bit ? 65'535 : 1) - chance_) * kRates[seen_] / 65'536;
    seen_ += seen_ + 1 < kRates.size() ? 1 : 0;
  }

 private:
  // The weight of each new bit, out of 65,536. The first bits count equally, and later the oldest
  // fade.
  static constexpr auto kRates = [] {
    std::array<int, 60> rates{};
    for (size_t seen = 0; seen < rates.size(); ++seen)
      rates[seen] = 65'536 / static_cast<int>(seen + 2);
    return rates;
  }();

  int chance_ = 32'768;
  uint32_t seen_ = 0;
};

// The range of numbers that agree with the bits so far.
class CodedRange {
 protected:
  uint32_t Split(const BitModel& model) const {
    return low_ + static_cast<uint32_t>(uint64_t{high_ - low_} * model.chance() >> 16);
  }
  void Narrow(bool bit, uint32_t split) {
    // Most bits are noise, on which a branch would be mispredicted half of the time.
    const uint32_t mask = bit ? UINT32_MAX : 0;
    high_ ^= (high_ ^ split) & mask;
    low_ ^= (low_ ^ (split + 1)) & ~mask;
  }
  bool IsFirstByteSettled() const { return (low_ ^ high_) >> 24 == 0; }
  char first_byte() const { return static_cast<char>(high_ >> 24); }
  void ShiftOut() {
    low_ <<= 8;
    high_ = high_ << 8 | 0xff;
  }

 private:
  uint32_t low_ = 0;
  uint32_t high_ = UINT32_MAX;
};

class BitEncoder : private CodedRange {
 public:
  // Writes the bit, and returns it.
  bool Code(bool bit, BitModel& model) {
    Narrow(bit, Split(model));
    model.Learn(bit);
    for (; IsFirstByteSettled(); ShiftOut()) bytes_.push_back(first_byte());
    return bit;
  }

  // The decoder reads zeros after the end, so one more byte is enough to name the range.
  std::string Finish() && { return std::move(bytes_) + first_byte(); }

 private:
  std::string bytes_;
};

class BitDecoder : private CodedRange {
 public:
  // `bytes` must outlive the decoder.
  explicit BitDecoder(absl::string_view bytes) : bytes_(bytes) {
    for (int i = 0; i < 4; ++i) ShiftIn();
  }

  // Returns the next bit, whatever the first argument is.
  bool Code(bool /*bit*/, BitModel& model) {
    const uint32_t split = Split(model);
    const bool bit = number_ <= split;
    Narrow(bit, split);
    model.Learn(bit);
    for (; IsFirstByteSettled(); ShiftOut()) ShiftIn();
    return bit;
  }

 private:
  void ShiftIn() {
    number_ = number_ << 8 | (next_ < bytes_.size() ? static_cast<uint8_t>(bytes_[next_++]) : 0);
  }

  absl::string_view bytes_;
  size_t next_ = 0;
  uint32_t number_ = 0;
};

}  // namespace jobtop

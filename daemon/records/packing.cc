// A packed record is the size of its content as a varint, and then the content, compressed by zlib.
// A part's content is the size of the part as a varint, the part without the values of its rounded
// series, and a store::PackedTimeline with those values.
//
// The numbers of three digits are counted from the smallest, and a number's place in that count is
// its code. A series holds 0 for the number 0. For any other number it holds 1 plus the distance of
// its code from the expected code, in Protobuf's zigzag form. Steady levels so become small numbers
// that repeat, which compress well.
#include "daemon/records/packing.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <vector>

#include "common/status.h"
#include "common/units.h"
#include "jobtop/store/records.pb.h"

namespace jobtop {
namespace {

using google::protobuf::internal::WireFormatLite;

constexpr int kCodesOfDecade = 900;
constexpr int kLeastExponent = -9;
constexpr int kDecades = 27;
constexpr uint32_t kMostContentBytes = 64 * kMiB;

// The number that each code stands for: 0, then 100e-9, 101e-9 and so on up to 999e17. Each is the
// result of one operation on exact operands, and so is the same on every machine.
const std::vector<double>& NumbersOfCodes() {
  static const auto* const kNumbers = [] {
    auto* numbers = new std::vector<double>{0};
    for (int exponent = kLeastExponent; exponent < kLeastExponent + kDecades; ++exponent) {
      double power = 1;
      for (int i = 0; i < std::abs(exponent); ++i) power *= 10;
      for (int digits = 100; digits < 100 + kCodesOfDecade; ++digits)
        numbers->push_back(exponent < 0 ? digits / power : digits * power);
    }
    return numbers;
  }();
  return *kNumbers;
}

// The code of the smallest number that is not below `level`, if there is one.
std::optional<int> CodeAbove(double level) {
  const std::vector<double>& numbers = NumbersOfCodes();
  if (level == 0) return 0;
  if (std::isnan(level) || level < 0 || level > numbers.back()) return std::nullopt;
  return static_cast<int>(std::ranges::lower_bound(numbers, level) - numbers.begin());
}

double Rounded(double level, bool upwards) {
  const int code = CodeAbove(level).value_or(0);
  if (code == 0) return level;
  const double above = NumbersOfCodes()[code];
  const double below = NumbersOfCodes()[code - 1];
  return upwards || above - level <= level - below ? above : below;
}

// The codes of `values` divided by `unit`, if they give exactly those values back.
std::optional<std::vector<int>> CodesOf(const google::protobuf::RepeatedField<double>& values,
                                        double unit) {
  std::vector<int> codes;
  codes.reserve(values.size());
  for (const double value : values) {
    const std::optional<int> code = CodeAbove(value / unit);
    if (!code || NumbersOfCodes()[*code] * unit != value || std::signbit(value))
      return std::nullopt;
    codes.push_back(*code);
  }
  return codes;
}

// The expected code is that of the same bucket in `guide`, if there is a guide and its code is not
// 0. Otherwise it is the last code that was not 0.
int ExpectedCode(const std::vector<int>& guide, size_t bucket, int last) {
  return bucket < guide.size() && guide[bucket] != 0 ? guide[bucket] : last;
}

std::vector<uint32_t> ToDistances(const std::vector<int>& codes, const std::vector<int>& guide) {
  std::vector<uint32_t> distances;
  int last = 0;
  for (const int code : codes) {
    const int expected = ExpectedCode(guide, distances.size(), last);
    distances.push_back(code == 0 ? 0 : 1 + WireFormatLite::ZigZagEncode32(code - expected));
    if (code != 0) last = code;
  }
  return distances;
}

std::optional<std::vector<int>> FromDistances(
    const google::protobuf::RepeatedField<uint32_t>& distances, const std::vector<int>& guide) {
  std::vector<int> codes;
  int last = 0;
  for (const uint32_t distance : distances) {
    const int64_t code = distance == 0 ? 0
                                       : int64_t{ExpectedCode(guide, codes.size(), last)} +
                                             WireFormatLite::ZigZagDecode32(distance - 1);
    if (code < 0 || code >= std::ssize(NumbersOfCodes())) return std::nullopt;
    codes.push_back(static_cast<int>(code));
    if (code != 0) last = codes.back();
  }
  return codes;
}

int BitsOf(const std::vector<uint32_t>& distances) {
  int bits = 0;
  for (const uint32_t distance : distances) bits += static_cast<int>(std::bit_width(distance));
  return bits;
}

// Moves the values of each rounded series out of the timeline.
store::PackedTimeline ExtractRoundedSeries(v1::Timeline& timeline) {
  store::PackedTimeline packed;
  for (int index = 0; index < timeline.series_size(); ++index) {
    v1::Series& series = *timeline.mutable_series(index);
    const auto means = CodesOf(series.totals(), timeline.bucket_seconds());
    const auto peaks = CodesOf(series.peaks(), 1);
    if (!means || !peaks) continue;
    store::PackedTimeline::Series& entry = *packed.add_series();
    entry.set_index(index);
    const std::vector<uint32_t> of_means = ToDistances(*means, {});
    entry.mutable_means()->Assign(of_means.begin(), of_means.end());
    const std::vector<uint32_t> alone = ToDistances(*peaks, {});
    const std::vector<uint32_t> guided = ToDistances(*peaks, *means);
    entry.set_peaks_follow_means(BitsOf(guided) < BitsOf(alone));
    const std::vector<uint32_t>& of_peaks = entry.peaks_follow_means() ? guided : alone;
    entry.mutable_peaks()->Assign(of_peaks.begin(), of_peaks.end());
    series.clear_totals();
    series.clear_peaks();
  }
  return packed;
}

absl::Status Unreadable() { return absl::DataLossError("a record cannot be read"); }

absl::Status RestoreSeries(const store::PackedTimeline::Series& entry, v1::Timeline& timeline) {
  const auto means = FromDistances(entry.means(), {});
  if (!means || entry.index() >= static_cast<uint32_t>(timeline.series_size())) return Unreadable();
  const auto peaks =
      FromDistances(entry.peaks(), entry.peaks_follow_means() ? *means : std::vector<int>());
  if (!peaks) return Unreadable();
  v1::Series& series = *timeline.mutable_series(static_cast<int>(entry.index()));
  const std::vector<double>& numbers = NumbersOfCodes();
  series.mutable_totals()->Reserve(entry.means_size());
  series.mutable_peaks()->Reserve(entry.peaks_size());
  for (const int code : *means) series.add_totals(numbers[code] * timeline.bucket_seconds());
  for (const int code : *peaks) series.add_peaks(numbers[code]);
  return absl::OkStatus();
}

std::string Varint(size_t number) {
  std::array<uint8_t, 10> bytes{};
  return {bytes.data(),
          google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, bytes.data())};
}

std::optional<uint32_t> ConsumeVarint(absl::string_view& bytes) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  uint32_t number = 0;
  if (!stream.ReadVarint32(&number)) return std::nullopt;
  bytes.remove_prefix(stream.CurrentPosition());
  return number;
}

std::string Compress(const std::string& content) {
  std::string packed = Varint(content.size());
  const size_t start = packed.size();
  uLongf size = compressBound(content.size());
  packed.resize(start + size);
  // With room for the worst case, this fails only for lack of memory.
  if (compress(reinterpret_cast<Bytef*>(&packed[start]), &size,
               reinterpret_cast<const Bytef*>(content.data()), content.size()) != Z_OK)
    throw std::bad_alloc();
  packed.resize(start + size);
  return packed;
}

absl::StatusOr<std::string> Decompress(absl::string_view packed) {
  const std::optional<uint32_t> expected = ConsumeVarint(packed);
  if (!expected || *expected > kMostContentBytes) return Unreadable();
  std::string content(*expected, '\0');
  uLongf size = *expected;
  if (uncompress(reinterpret_cast<Bytef*>(content.data()), &size,
                 reinterpret_cast<const Bytef*>(packed.data()), packed.size()) != Z_OK ||
      size != *expected)
    return Unreadable();
  return content;
}

}  // namespace

void RoundTimeline(v1::Part& part) {
  // A bucket's width is a power of two, so dividing and multiplying by it are exact.
  const double width = part.timeline().bucket_seconds();
  if (width == 0) return;
  for (v1::Series& series : *part.mutable_timeline()->mutable_series()) {
    for (double& total : *series.mutable_totals())
      total = Rounded(total / width, /*upwards=*/false) * width;
    for (double& peak : *series.mutable_peaks()) peak = Rounded(peak, /*upwards=*/true);
  }
}

std::string PackPart(v1::Part part) {
  const std::string series =
      part.has_timeline() ? ExtractRoundedSeries(*part.mutable_timeline()).SerializeAsString() : "";
  const std::string rest = part.SerializeAsString();
  return Compress(Varint(rest.size()) + rest + series);
}

std::string PackRecord(const google::protobuf::MessageLite& message) {
  return Compress(message.SerializeAsString());
}

absl::Status UnpackPart(absl::string_view packed, v1::Part& part) {
  ASSIGN_OR_RETURN(const std::string content, Decompress(packed));
  absl::string_view rest = content;
  const std::optional<uint32_t> size = ConsumeVarint(rest);
  if (!size || *size > rest.size()) return Unreadable();
  RETURN_IF_ERROR(ParseRecord(rest.substr(0, *size), part));
  store::PackedTimeline timeline;
  RETURN_IF_ERROR(ParseRecord(rest.substr(*size), timeline));
  for (const store::PackedTimeline::Series& entry : timeline.series())
    RETURN_IF_ERROR(RestoreSeries(entry, *part.mutable_timeline()));
  return absl::OkStatus();
}

absl::Status UnpackRecord(absl::string_view packed, google::protobuf::MessageLite& message) {
  ASSIGN_OR_RETURN(const std::string content, Decompress(packed));
  return ParseRecord(content, message);
}

absl::Status ParseRecord(absl::string_view serialized, google::protobuf::MessageLite& message) {
  return message.ParseFromArray(serialized.data(), static_cast<int>(serialized.size()))
             ? absl::OkStatus()
             : Unreadable();
}

}  // namespace jobtop

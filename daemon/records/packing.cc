// A packed record has these pieces:
//
//   1. the byte kPackedMark;
//   2. the size of the serialized message, as a varint;
//   3. that message, deflated with the help of kDictionary;
//   4. for a part with a timeline, the rounded values that the message lacks (timeline_codec.h);
//   5. the CRC-32 of all that, with its lowest byte first.
#include "daemon/records/packing.h"

#include <google/protobuf/io/coded_stream.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "common/status.h"
#include "common/units.h"
#include "daemon/records/three_digits.h"
#include "daemon/records/timeline_codec.h"

namespace jobtop {
namespace {

using google::protobuf::io::CodedOutputStream;
using std::string_view_literals::operator""sv;  // NOLINT(misc-unused-using-decls): it is used.

// To Protobuf, this would be a field with the number 0, which no message has. Another way of
// packing would take another byte below 8.
constexpr char kPackedMark = 1;

constexpr size_t kChecksumBytes = 4;
constexpr uint32_t kMostContentBytes = 64 * kMiB;

// Most records are far smaller than zlib's default tables, which are slow to clear. A negative
// number of bits leaves out zlib's header.
constexpr int kWindowBits = -13;
constexpr int kMemoryLevel = 5;

// Bytes that most serialized records have. A record alone is too short to teach zlib anything. This
// is part of the stored format, and must never change.
constexpr std::string_view kDictionary =
    // Facts: the scheduler, the queue and the files.
    "\012\005slurm\022B\005batch\332\001\004\010\001\020\001/home/\000/scratch/\000/slurm\055\000"
    "\056out\000/dev/null"
    // A checkpoint: the path of a cgroup.
    "system\056slice/slurmstepd\056scope/job_"
    // Common commands, each run once.
    "\232\001\030\012\007python\063\020\001\031\232\001\027\012\006mpirun\020\001\031\232\001\025"
    "\012\004srun\020\001\031\232\001\026\012\005sleep\020\001\031\232\001\025\012\004bash\020"
    "\001\031\232\001\035\012\014slurm_script\020\001\031"
    // A part: its scheduler, claims and role.
    "\042\005slurm\052 \001\050\002\140\001h\001\200\001\001\100X\001\140\003j"
    // The figures of usage that are often 0.
    "H\000P\000Xh\000p\000\220\001\250\001\000\260\001\000\270\001\000\301\001"
    // Steps and provenance.
    "\212\001\032\012\006extern\021\212\001\031\012\005batch\021\222\001\021\010\002\020\002\030"
    "\004\051\000\000\000\000\000\000\000\100\060\004\232\001"
    // A timeline's series, with and without a value that is not rounded.
    "\042\002\010\002\042\014\010\001\022\010\042\014\010\003\022\010\042\014\010\004\022\010\042"
    "\002\010\002\042\002\010\001\042\002\010\003\042\002\010\004\252\001"
    // The script's exit, and the network.
    "\272\001\000\302\001\026\012\022\051\000\000\000\000\000\000\000\000\061\000\000\000\000\000"
    "\000\000\000\050\001\312\001"sv;

double NearestNumber(double level) {
  const int code = CodeAbove(level).value_or(0);
  if (code == 0) return level;
  const double above = NumberOfCode(code);
  const double below = NumberOfCode(code - 1);
  return above - level <= level - below ? above : below;
}

// A bucket's width is a power of two, so dividing and multiplying by it are exact.
double RoundedTotal(double total, double width) { return NearestNumber(total / width) * width; }

// What rounding takes from one bucket goes to the next larger, where it is at most half a unit of
// the last digit. The largest keeps the rest, and so is not rounded.
void RoundKeepingSum(double width, google::protobuf::RepeatedField<double>& totals) {
  std::vector<double*> unrounded;
  for (double& total : totals) {
    if (total > 0 && RoundedTotal(total, width) != total) unrounded.push_back(&total);
  }
  std::ranges::stable_sort(unrounded, {}, [](const double* total) { return *total; });
  for (size_t i = 1; i < unrounded.size(); ++i) {
    double& total = *unrounded[i - 1];
    const double rounded = RoundedTotal(total, width);
    *unrounded[i] += total - rounded;
    total = rounded;
  }
}

absl::Status Unreadable() { return absl::DataLossError("a record cannot be read"); }

// zlib's input is not const, though it is never written.
Bytef* BytesAt(const char* data) { return reinterpret_cast<Bytef*>(const_cast<char*>(data)); }

std::string ChecksumOf(absl::string_view bytes) {
  std::string checksum(kChecksumBytes, '\0');
  CodedOutputStream::WriteLittleEndian32ToArray(crc32_z(0, BytesAt(bytes.data()), bytes.size()),
                                                BytesAt(checksum.data()));
  return checksum;
}

std::string Pack(const std::string& content, const std::string& rounded_values) {
  std::array<uint8_t, 11> head{kPackedMark};
  std::string packed(head.data(),
                     CodedOutputStream::WriteVarint64ToArray(content.size(), &head[1]));
  // A large record is mostly the checkpoint of hundreds of processes, which is soon replaced.
  constexpr size_t kLargeBytes = 32 * kKiB;
  const int level = content.size() < kLargeBytes ? Z_DEFAULT_COMPRESSION : Z_BEST_SPEED;
  z_stream stream{};
  // With room for the worst case, deflating fails only for lack of memory.
  if (deflateInit2(&stream, level, Z_DEFLATED, kWindowBits, kMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK)
    throw std::bad_alloc();
  const absl::Cleanup end = [&stream] { deflateEnd(&stream); };
  deflateSetDictionary(&stream, BytesAt(kDictionary.data()), kDictionary.size());
  std::string deflated(deflateBound(&stream, content.size()), '\0');
  stream.next_in = BytesAt(content.data());
  stream.avail_in = content.size();
  stream.next_out = BytesAt(deflated.data());
  stream.avail_out = deflated.size();
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) throw std::bad_alloc();
  packed.append(deflated, 0, stream.total_out).append(rounded_values);
  return packed.append(ChecksumOf(packed));
}

// Fills in `message`, and returns the rounded values that follow it in `packed`.
absl::StatusOr<absl::string_view> Unpack(absl::string_view packed,
                                         google::protobuf::MessageLite& message) {
  if (!IsPacked(packed) || packed.size() <= kChecksumBytes) return Unreadable();
  absl::string_view rest = packed.substr(0, packed.size() - kChecksumBytes);
  if (ChecksumOf(rest) != packed.substr(rest.size())) return Unreadable();
  google::protobuf::io::CodedInputStream head(BytesAt(rest.data()), static_cast<int>(rest.size()));
  uint32_t size = 0;
  if (!head.Skip(1) || !head.ReadVarint32(&size) || size > kMostContentBytes) return Unreadable();
  rest.remove_prefix(head.CurrentPosition());

  z_stream stream{};
  if (inflateInit2(&stream, kWindowBits) != Z_OK) throw std::bad_alloc();
  const absl::Cleanup end = [&stream] { inflateEnd(&stream); };
  if (inflateSetDictionary(&stream, BytesAt(kDictionary.data()), kDictionary.size()) != Z_OK)
    throw std::bad_alloc();
  std::string content(size, '\0');
  stream.next_in = BytesAt(rest.data());
  stream.avail_in = rest.size();
  stream.next_out = BytesAt(content.data());
  stream.avail_out = size;
  if (inflate(&stream, Z_FINISH) != Z_STREAM_END || stream.avail_out != 0) return Unreadable();
  RETURN_IF_ERROR(ParseRecord(content, message));
  return rest.substr(rest.size() - stream.avail_in);
}

}  // namespace

void RoundTimeline(v1::Part& part) {
  const double width = part.timeline().bucket_seconds();
  if (width == 0) return;
  for (v1::Series& series : *part.mutable_timeline()->mutable_series()) {
    if (series.quantity() == v1::QUANTITY_MEMORY) {
      for (double& total : *series.mutable_totals()) total = RoundedTotal(total, width);
    } else {
      RoundKeepingSum(width, *series.mutable_totals());
    }
    for (double& peak : *series.mutable_peaks()) {
      if (const std::optional<int> code = CodeAbove(peak)) peak = NumberOfCode(*code);
    }
  }
}

std::string PackPart(v1::Part part) {
  const std::string values =
      part.has_timeline() ? ExtractRoundedValues(*part.mutable_timeline()) : "";
  return Pack(part.SerializeAsString(), values);
}

std::string PackRecord(const google::protobuf::MessageLite& message) {
  return Pack(message.SerializeAsString(), "");
}

absl::Status UnpackPart(absl::string_view packed, v1::Part& part) {
  ASSIGN_OR_RETURN(const absl::string_view values, Unpack(packed, part));
  return values.empty() || RestoreRoundedValues(values, *part.mutable_timeline()) ? absl::OkStatus()
                                                                                  : Unreadable();
}

absl::Status UnpackRecord(absl::string_view packed, google::protobuf::MessageLite& message) {
  ASSIGN_OR_RETURN(const absl::string_view values, Unpack(packed, message));
  return values.empty() ? absl::OkStatus() : Unreadable();
}

absl::Status UnpackPartWithoutTimeline(absl::string_view packed, v1::Part& part) {
  RETURN_IF_ERROR(Unpack(packed, part).status());
  part.clear_timeline();
  return absl::OkStatus();
}

bool IsPacked(absl::string_view bytes) { return !bytes.empty() && bytes[0] == kPackedMark; }

absl::Status ParseRecord(absl::string_view serialized, google::protobuf::MessageLite& message) {
  return message.ParseFromArray(serialized.data(), static_cast<int>(serialized.size()))
             ? absl::OkStatus()
             : Unreadable();
}

}  // namespace jobtop

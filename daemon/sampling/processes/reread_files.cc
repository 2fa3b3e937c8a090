#include "daemon/sampling/processes/reread_files.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kReadersPerListing = 4;
constexpr uint64_t kNotableReadBytes = kMiB;

// Listings start this close together, and the time between them grows by as much with each.
constexpr double kListingStepSeconds = 0.2;
constexpr double kLongestListingSeconds = 10;

// A file is forgotten once this many listings have not found it open.
constexpr uint64_t kListingsToForget = 64;
constexpr size_t kMaxFiles = 1024;

bool IsMoreThanOnePass(uint64_t read_bytes, uint64_t file_bytes) {
  return read_bytes > file_bytes + file_bytes / 2;
}

}  // namespace

struct RereadFiles::Listing final : GuardedReads::Read {
  struct Reader {
    pid_t pid = 0;
    uint64_t total_bytes = 0;
    uint64_t new_bytes = 0;
    std::map<FileId, uint64_t> files;
  };

  void Perform() override {
    for (Reader& reader : readers) reader.files = ReadOpenFiles(*proc, reader.pid, devices);
  }

  std::shared_ptr<const ProcFs> proc;
  MemoryDevices devices;
  std::vector<Reader> readers;
};

RereadFiles::RereadFiles(std::shared_ptr<const ProcFs> proc)
    : listing_(std::make_shared<Listing>()) {
  listing_->proc = std::move(proc);
}

void RereadFiles::PlanReads(const TrackedProcesses& processes, double uptime, GuardedReads& reads) {
  if (uptime < due_uptime_ || listing_->busy()) return;
  std::vector<Listing::Reader> readers;
  for (const auto& [pid, process] : processes) {
    if (!process.moves_data || !process.shown() || process.is_zombie()) continue;
    const uint64_t total = process.own.io.read_bytes;
    const auto before = totals_at_listing_.find(pid);
    const uint64_t fresh = Excess(total, before == totals_at_listing_.end() ? 0 : before->second);
    if (fresh >= kNotableReadBytes)
      readers.push_back({.pid = pid, .total_bytes = total, .new_bytes = fresh});
  }
  if (readers.empty()) return;
  std::erase_if(totals_at_listing_,
                [&](const auto& entry) { return !processes.contains(entry.first); });
  for (const Listing::Reader& reader : readers) totals_at_listing_[reader.pid] = reader.total_bytes;
  std::ranges::sort(readers, std::greater(), &Listing::Reader::new_bytes);
  readers.resize(std::min(readers.size(), kReadersPerListing));
  listing_->readers = std::move(readers);
  reads.Add(listing_, stuck_);
  due_uptime_ = uptime + std::min(static_cast<double>(++listings_) * kListingStepSeconds,
                                  kLongestListingSeconds);
}

uint64_t RereadFiles::ApplyReads(uint64_t read_bytes) {
  if (!listing_->TakeResult()) return reread_bytes_;
  for (const Listing::Reader& reader : listing_->readers) {
    uint64_t open_bytes = 0;
    for (const auto& [id, bytes] : reader.files) open_bytes += bytes;
    for (const auto& [id, bytes] : reader.files) {
      if (files_.size() == kMaxFiles && !files_.contains(id)) continue;
      File& file = files_
                       .try_emplace(id, File{.first_reader = reader.pid,
                                             .first_readers_total = reader.total_bytes,
                                             .first_job_total = read_bytes})
                       .first->second;
      file.bytes = bytes;
      file.last_listing = listings_;
      // What one process reads may come from any of its files.
      file.is_reread |=
          reader.pid == file.first_reader
              ? IsMoreThanOnePass(Excess(reader.total_bytes, file.first_readers_total), open_bytes)
              : IsMoreThanOnePass(Excess(read_bytes, file.first_job_total), bytes);
    }
  }
  std::erase_if(files_, [this](const auto& entry) {
    return entry.second.last_listing + kListingsToForget < listings_;
  });
  reread_bytes_ = 0;
  for (const auto& [id, file] : files_) reread_bytes_ += file.is_reread ? file.bytes : 0;
  return reread_bytes_;
}

}  // namespace jobtop

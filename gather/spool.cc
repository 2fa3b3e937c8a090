#include "gather/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "absl/strings/str_cat.h"

namespace jobtop {
absl::Status Spool::FileError(const char* action) const {
  return absl::InternalError(absl::StrCat("so many jobs need a temporary file, but jobtop cannot ",
                                          action, " one in ", folder_, ": ", ErrnoText(errno),
                                          "; set TMPDIR to another folder, or choose fewer jobs"));
}

absl::Status Spool::Flush() {
  // /tmp comes last, because it is often in memory.
  for (const std::string& folder :
       std::array<std::string, 3>{Environment("TMPDIR"), "/var/tmp", "/tmp"}) {
    if (file_.valid() || folder.empty()) continue;
    folder_ = folder;
    std::string path = folder + "/jobtop-XXXXXX";
    file_.Reset(mkostemp(path.data(), O_CLOEXEC));
    if (file_.valid()) unlink(path.c_str());
  }
  if (!file_.valid()) return FileError("make");
  for (absl::string_view left = latest_; !left.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(file_.get(), left.data(), left.size()));
    if (count < 0) return FileError("write");
    left.remove_prefix(count);
  }
  file_bytes_ += latest_.size();
  latest_.clear();
  return absl::OkStatus();
}

Spool::Place Spool::Add(const google::protobuf::MessageLite& message) {
  if (status_.ok() && latest_.size() >= memory_bytes_) status_ = Flush();
  if (!status_.ok()) return {};
  const size_t start = latest_.size();
  message.AppendToString(&latest_);
  return {.offset = file_bytes_ + start, .size = latest_.size() - start};
}

void Spool::Read(Place place, google::protobuf::MessageLite& message) const {
  message.Clear();
  if (!status_.ok() || place.size == 0) return;
  const auto size = static_cast<int>(place.size);
  if (place.offset >= file_bytes_) {
    if (message.ParseFromArray(latest_.data() + (place.offset - file_bytes_), size)) return;
    status_ = absl::InternalError("a job's record holds text that is not valid");
    return;
  }
  std::string bytes(place.size, '\0');
  errno = EIO;
  if (TEMP_FAILURE_RETRY(pread(file_.get(), bytes.data(), bytes.size(),
                               static_cast<off_t>(place.offset))) != size ||
      !message.ParseFromString(bytes))
    status_ = FileError("read");
}

}  // namespace jobtop

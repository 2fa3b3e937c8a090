#include "daemon/queries/file_lister.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr double kSecondsForLists = 0.5;
constexpr double kSecondsForPaths = 0.2;
constexpr double kSecondsForSizes = 0.3;
constexpr size_t kMostBytesOfFiles = kMiB;  // For all the processes of one call.
constexpr size_t kBytesOfFileBesidesPath = 32;

absl::Status FilesAreHidden() {
  return absl::PermissionDeniedError(
      "the files of another user's process, or of one with raised privileges, are shown only to "
      "root and support staff");
}

// The kernel gives a process's descriptors to root if it runs a setuid program, or has asked not to
// be inspected (task_dump_owner in fs/proc/base.c).
bool DescriptorsBelongTo(uid_t user, const ProcFs& proc, pid_t pid) {
  const std::optional<Directory::Attributes> folder = proc.root().Stat(absl::StrCat(pid, "/fd"));
  const std::optional<ProcStatus> status = proc.ReadStatus(pid);
  return folder && folder->owner == user && status && status->real_uid == user;
}

std::vector<int> AwaitedDescriptors(const std::vector<FileWait>& waits) {
  std::vector<int> fds;
  for (const FileWait& wait : waits) fds.insert(fds.end(), wait.fds.begin(), wait.fds.end());
  return fds;
}

v1::OpenFiles OpenFilesOf(const Descriptors& descriptors, const std::vector<int>& awaited) {
  v1::OpenFiles files;
  files.set_omitted(descriptors.omitted);
  for (const Descriptor& descriptor : descriptors.listed) {
    v1::OpenFile& file = *files.add_files();
    file.set_fd(descriptor.fd);
    file.set_path(descriptor.path);
    file.set_readable(descriptor.readable);
    file.set_writable(descriptor.writable);
    file.set_awaited(std::ranges::count(awaited, descriptor.fd) > 0);
    // A terminal or /dev/null has an offset that never moves, whatever passes through it.
    const bool is_device =
        descriptor.path.starts_with("/dev/") && !descriptor.path.starts_with("/dev/shm/");
    if (descriptor.offset_bytes && (!is_device || *descriptor.offset_bytes > 0))
      file.set_offset_bytes(*descriptor.offset_bytes);
  }
  return files;
}

void MarkAwaitedPath(const std::string& path, v1::OpenFiles& files) {
  const auto open = std::ranges::find(*files.mutable_files(), path, &v1::OpenFile::path);
  v1::OpenFile& file = open == files.mutable_files()->end() ? *files.add_files() : *open;
  file.set_path(path);
  file.set_awaited(true);
}

}  // namespace

absl::StatusOr<FileLister::ProcessFiles> FileLister::ReadProcess(const ProcFs& proc, pid_t pid,
                                                                 Caller caller) {
  ProcessFiles files{.waits = ReadFileWaits(proc, pid)};
  files.uptime = Uptime();
  absl::StatusOr<Descriptors> read = ReadDescriptors(proc, pid, AwaitedDescriptors(files.waits));
  const std::optional<ProcStatus> status = proc.ReadStatus(pid);
  if (!status || (!status->rss_bytes && read.ok() && read->listed.empty()))
    return absl::NotFoundError("the process has ended");
  // This comes after the reads, because the process can become another user's at any time.
  if (!caller.sees_all && !DescriptorsBelongTo(caller.uid, proc, pid)) return FilesAreHidden();
  ASSIGN_OR_RETURN(files.descriptors, std::move(read));
  return files;
}

void FileLister::ListFiles(Pass& pass) {
  std::vector<decltype(list_reads_)::Read> reads;
  const auto bytes_left = std::make_shared<size_t>(kMostBytesOfFiles);
  for (const v1::Process* process : pass.processes) {
    const auto pid = static_cast<pid_t>(process->pid());
    const auto read = [proc = proc_, pid, caller = pass.caller,
                       bytes_left]() -> absl::StatusOr<ProcessFiles> {
      if (*bytes_left == 0)
        return absl::ResourceExhaustedError("too many files are open; ask for fewer processes");
      ASSIGN_OR_RETURN(ProcessFiles files, ReadProcess(*proc, pid, caller));
      for (const Descriptor& descriptor : files.descriptors.listed)
        *bytes_left = Excess(*bytes_left, descriptor.path.size() + kBytesOfFileBesidesPath);
      return files;
    };
    reads.push_back({.dependency = process->pid(), .perform = read});
  }
  auto outcome = list_reads_.Run(pass.caller.uid, std::move(reads), kSecondsForLists);
  pass.cpu_seconds += outcome.cpu_seconds;
  pass.files.assign(pass.processes.size(), {});
  for (size_t i = 0; i < pass.processes.size(); ++i) {
    v1::OpenFiles& shown = *pass.processes[i]->mutable_open_files() = {};
    if (!outcome.results[i].has_value()) pass.is_complete = false;
    absl::StatusOr<ProcessFiles> files =
        std::move(outcome.results[i])
            .value_or(absl::DeadlineExceededError("the process's files could not be read in time"));
    if (!files.ok()) {
      shown.set_problem(std::string(files.status().message()));
      continue;
    }
    pass.files[i] = *std::move(files);
    shown = OpenFilesOf(pass.files[i].descriptors, AwaitedDescriptors(pass.files[i].waits));
    if (!rates_.Observe(pass.files[i].uptime, *pass.processes[i])) pass.is_complete = false;
  }
}

void FileLister::AddAwaitedPaths(Pass& pass) {
  constexpr size_t kMostPaths = 256;
  std::vector<decltype(path_reads_)::Read> reads;
  std::vector<v1::OpenFiles*> targets;
  for (size_t i = 0; i < pass.processes.size(); ++i) {
    const auto pid = static_cast<pid_t>(pass.processes[i]->pid());
    for (const FileWait& wait : pass.files[i].waits) {
      if (wait.path_address == 0 || reads.size() == kMostPaths) continue;
      const auto read = [proc = proc_, pid, wait, caller = pass.caller] {
        const std::string path = ReadAwaitedPath(*proc, pid, wait);
        return caller.sees_all || DescriptorsBelongTo(caller.uid, *proc, pid) ? path : "";
      };
      reads.push_back({.dependency = pass.processes[i]->pid(), .perform = read});
      targets.push_back(pass.processes[i]->mutable_open_files());
    }
  }
  const auto outcome = path_reads_.Run(pass.caller.uid, std::move(reads), kSecondsForPaths);
  pass.cpu_seconds += outcome.cpu_seconds;
  for (size_t i = 0; i < targets.size(); ++i) {
    const std::string path = outcome.results[i].value_or("");
    if (!path.empty()) MarkAwaitedPath(path, *targets[i]);
  }
}

void FileLister::AddSizes(Pass& pass) {
  std::vector<decltype(size_reads_)::Read> reads;
  std::vector<std::pair<v1::OpenFiles*, int>> targets;
  for (size_t i = 0; i < pass.processes.size(); ++i) {
    const auto pid = static_cast<pid_t>(pass.processes[i]->pid());
    const std::vector<Descriptor>& listed = pass.files[i].descriptors.listed;
    for (int index = 0; index < std::ssize(listed); ++index) {
      const Descriptor& file = listed[index];
      if (!file.offset_bytes) continue;
      reads.push_back({.dependency = file.mount_id.value_or(0),
                       .perform = [proc = proc_, read_size = read_size_, pid, fd = file.fd] {
                         return read_size(*proc, pid, fd);
                       }});
      targets.emplace_back(pass.processes[i]->mutable_open_files(), index);
    }
  }
  const auto outcome = size_reads_.Run(pass.caller.uid, std::move(reads), kSecondsForSizes);
  pass.cpu_seconds += outcome.cpu_seconds;
  for (size_t i = 0; i < targets.size(); ++i) {
    const auto& [files, index] = targets[i];
    if (!outcome.results[i].has_value())
      files->set_problem("some sizes are unknown, because a file system does not answer");
    if (const std::optional<uint64_t> size = outcome.results[i].value_or(std::nullopt))
      files->mutable_files(index)->set_size_bytes(*size);
  }
}

double FileLister::AddFiles(Caller caller, v1::NodeReport& report) {
  Pass pass{.caller = caller};
  for (v1::PartView& view : *report.mutable_parts()) {
    for (v1::Process& process : *view.mutable_processes()) {
      if (caller.sees_all || (process.has_uid() && process.uid() == caller.uid)) {
        pass.processes.push_back(&process);
      } else {
        process.mutable_open_files()->set_problem(std::string(FilesAreHidden().message()));
      }
    }
  }
  ListFiles(pass);
  if (!pass.is_complete) {
    const double end_uptime = Uptime() + OffsetRates::kShortestSeconds;
    // This finds any mount that is stuck, so that the next pass gets the sizes on the others.
    AddSizes(pass);
    std::this_thread::sleep_for(std::chrono::duration<double>(end_uptime - Uptime()));
    ListFiles(pass);
  }
  AddAwaitedPaths(pass);
  AddSizes(pass);
  return pass.cpu_seconds;
}

}  // namespace jobtop

#include "client/shared/long_output.h"

#include <sys/stat.h>
#include <unistd.h>

#include <string>

#include "client/cli/output.h"
#include "common/units.h"

namespace jobtop {

absl::Status PrintPieces(ProgressLine& progress,
                         const std::function<void(const TextSink&)>& write) {
  constexpr size_t kBufferBytes = 64 * kKiB;
  struct stat output {};
  const bool is_file = fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode);
  std::string buffer;
  absl::Status status;
  const auto flush = [&] {
    if (!is_file) progress.Stop();
    if (status.ok()) status = Print(buffer);
    buffer.clear();
  };
  write([&](absl::string_view piece) {
    buffer.append(piece.data(), piece.size());
    if (buffer.size() >= kBufferBytes) flush();
  });
  flush();
  return status;
}

void PrintCaveats(const JobReport& report, ProgressLine& progress) {
  progress.Hide();
  PrintWarnings(report.warnings);
  for (const v1::Shortfall& each : report.shortfalls) PrintWarnings({DescribeShortfall(each)});
}

AssessedRunReader WithProgress(const AssessedRunReader& runs, const char* stage,
                               ProgressLine& progress) {
  return {runs.size, [runs, stage, &progress](size_t index) {
            progress.Count(stage, index + 1, runs.size);
            return runs.at(index);
          }};
}

}  // namespace jobtop

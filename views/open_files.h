// Shows the files that processes have open.
#pragma once

#include <cstddef>
#include <string>

#include "model/report/report.h"
#include "views/json_values.h"
#include "views/line.h"

namespace jobtop {

// Every list of files needs this beside it, or a file that shows no progress would mislead.
inline constexpr const char* kOffsetCaveat =
    "pread, pwrite and mmap do not move an offset, so they show no progress here.";

struct FileTable {
  Lines lines;  // The titles, and then a row for each file. The files that move come first.
  bool is_cut = false;
};

// A path that is too long for `width` loses its start.
FileTable ArrangeFiles(const v1::OpenFiles& files, size_t width);

// Names the files for which the process's threads wait. The line is empty if there are none.
Line AwaitedFilesLine(const v1::OpenFiles& files, size_t width);

// Says what the list of the process's files lacks, and why. Empty if it lacks nothing.
std::string OpenFilesRemark(const JobProcess& shown);

// Each of the report's processes, with its files below it.
std::string OpenFilesText(const JobReport& report, size_t width);

// Sets "open_files" and the keys that go with it, if the process has them.
void PutOpenFiles(Json& object, const v1::Process& process);

}  // namespace jobtop

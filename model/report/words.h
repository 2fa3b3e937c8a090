// Wording that several views share. Results are not escaped. A figure that is unknown gives "".
#pragma once

#include <optional>
#include <string>

#include "model/report/report.h"

namespace jobtop {

// "running", "out_of_memory": the API's name in lower case.
std::string StateName(v1::JobState state);
std::string NodeStatusName(v1::NodeStatus status);
std::string SourceName(v1::Source source);
std::string GapName(v1::Gap gap);

// "out of memory".
std::string StateWords(v1::JobState state);

// Remembers its answers, since a lookup can be a call to a directory server.
std::string CachedUserName(uint32_t uid);
std::string OwnerName(const v1::Facts& facts);

// The id as users write it, cut short if it lists many tasks.
std::string ShortJobId(const v1::Facts& facts);

// "Job 7 (name) of user", with the name cut to `name_width` columns.
std::string JobTitle(const std::string& id, const v1::Facts& facts, size_t name_width);

// The step, or "login" for a process that came from one.
std::string StepLabel(const v1::Process& process);

// The command line or, as ps has it where there is none, the name in brackets.
std::string CommandLabel(const v1::Process& process);

// The name, or "(other)" for the row that has none.
std::string CommandName(const v1::Command& command);

std::vector<std::string> NodeNames(const v1::Run& run);

// "n[1-4]".
std::string NodeList(const v1::Run& run);

// The same, or "12 nodes" if that would be long.
std::string BriefNodeList(const std::vector<std::string>& names);

// "1.5G".
std::string ShortSize(bool known, uint64_t bytes);

// "12 s", "5 min", "3 h", "4 days".
std::string RoughDuration(double seconds);

// "14:05", with the date if that is over half a day before `now`.
std::string BriefTime(double time, double now);

// "1.50 GiB".
std::string Bytes(uint64_t bytes);

// 0.4987 gives "49.9%".
std::string Percent(std::optional<double> share);

// Whether every job in the report is over, and none is yet to start.
bool HasEnded(const JobReport& report);

}  // namespace jobtop

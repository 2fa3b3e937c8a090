// The names of states, jobs, users, processes and nodes that several views share. A result is not
// escaped for a terminal unless its comment says so.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "jobtop/v1/process.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// These return the API's name in lower case, such as "running" or "out_of_memory". A value without
// a name gives "unknown".
std::string StateName(v1::JobState state);
std::string NodeStatusName(v1::NodeStatus status);
std::string SourceName(v1::Source source);
std::string GapName(v1::Gap gap);

// Returns the state with spaces between its words: "out of memory".
std::string StateWords(v1::JobState state);

// Returns the user's login name, and remembers it, because a lookup can be a call to a directory
// server. Any thread may call this function.
std::string CachedUserName(uint32_t uid);

// Returns the name of the job's owner, or "" if the owner is unknown.
std::string OwnerName(const v1::Facts& facts);

// Returns the id as users write it, escaped, and cut short if it lists many tasks.
std::string ShortJobId(const v1::Facts& facts);

// Returns "Job 7 (name) of user", with the name escaped and cut to `name_width` columns.
std::string JobTitle(const std::string& id, const v1::Facts& facts, size_t name_width);

// Returns the command line. If there is none, it returns the name in brackets, as ps does.
std::string CommandLabel(const v1::Process& process);

// Returns the command's name, or "(other)" for the row that has none.
std::string CommandName(const v1::Command& command);

// Says what problem a rule of advice finds. Most rules' ids say that themselves, and are returned
// as they are, but some name the remedy.
std::string FaultWords(const std::string& rule);

std::vector<std::string> NodeNames(const v1::Run& run);

// Returns the run's nodes as a host list: "n[1-4]".
std::string NodeList(const v1::Run& run);

// Puts n9 before n10.
void SortNodeNames(std::vector<std::string>& names);

// Returns a host list, or a count such as "12 nodes" if the list would be long.
std::string BriefNodeList(const std::vector<std::string>& names);

}  // namespace jobtop

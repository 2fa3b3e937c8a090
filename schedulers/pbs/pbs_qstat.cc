#include "schedulers/pbs/pbs_qstat.h"

#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "schedulers/pbs/pbs_facts.h"

namespace jobtop {
namespace {

using PbsJobs = absl::StatusOr<std::vector<JobFields>>;

PbsJobs ReadPbsText(absl::string_view output) {
  std::vector<JobFields> jobs;
  std::string* value = nullptr;
  for (absl::string_view line : absl::StrSplit(output, '\n')) {
    const size_t equals = line.find(" = ");
    if (absl::ConsumePrefix(&line, "Job Id:")) {
      jobs.emplace_back().Add("id", line);
      value = nullptr;
    } else if (jobs.empty()) {
      continue;
    } else if (absl::StartsWith(line, "    ") && equals != absl::string_view::npos) {
      value = &jobs.back().Add(absl::StripAsciiWhitespace(line.substr(0, equals)),
                               line.substr(equals + 3));
    } else if (value != nullptr && absl::ConsumePrefix(&line, "\t")) {
      absl::StrAppend(value, line);
    }
  }
  if (jobs.empty() && !output.empty()) return absl::InvalidArgumentError("the output names no job");
  return jobs;
}

// Puts quotes around every bare value, to make the JSON valid. PBS leaves whatever looks like a
// number unquoted, 007 and nan included.
std::string QuoteBareValues(absl::string_view json) {
  std::string quoted;
  for (size_t i = 0; i < json.size();) {
    size_t end = i + 1;
    const bool is_bare = !absl::StrContains("\"{}[]:, \t\r\n", json[i]);
    if (is_bare) end = std::min(json.find_first_of(",}] \t\r\n", i), json.size());
    if (json[i] == '"') {
      while (end < json.size() && json[end] != '"') end += json[end] == '\\' ? 2 : 1;
      ++end;
    }
    absl::StrAppend(&quoted, is_bare ? "\"" : "", json.substr(i, end - i), is_bare ? "\"" : "");
    i = end;
  }
  return quoted;
}

void AddJsonAttribute(const std::string& name, const nlohmann::json& value, JobFields& fields) {
  if (value.is_string()) fields.Add(name, value.get_ref<const std::string&>());
  if (!value.is_object()) return;
  for (const auto& [key, item] : value.items()) {
    if (!item.is_string()) continue;
    fields.Add(absl::StrCat(name, ".", key), item.get_ref<const std::string&>());
    if (key == "PBS_O_WORKDIR")
      fields.Add(name, absl::StrCat(key, "=", item.get_ref<const std::string&>()));
  }
}

PbsJobs ReadPbsJson(absl::string_view output) {
  const auto root =
      nlohmann::json::parse(QuoteBareValues(output), nullptr, /*allow_exceptions=*/false);
  if (!root.is_object()) return absl::InvalidArgumentError("the output is not valid JSON");
  std::vector<JobFields> jobs;
  if (!root.contains("Jobs") && root.contains("pbs_version")) return jobs;
  if (!root.contains("Jobs") || !root["Jobs"].is_object())
    return absl::InvalidArgumentError("the JSON has no list of jobs");
  for (const auto& [id, job] : root["Jobs"].items()) {
    jobs.emplace_back().Add("id", id);
    for (const auto& [name, value] : job.items()) AddJsonAttribute(name, value, jobs.back());
  }
  return jobs;
}

PbsJobs ReadTorqueXml(absl::string_view output) {
  pugi::xml_document document;
  if (!document.load_buffer(output.data(), output.size()) || !document.child("Data"))
    return absl::InvalidArgumentError("the output is not Torque's XML");
  std::vector<JobFields> jobs;
  // Requested for several ids, qstat can print one Data for each.
  for (const pugi::xpath_node& found : document.select_nodes("/Data/Job")) {
    const pugi::xml_node job = found.node();
    JobFields& fields = jobs.emplace_back();
    fields.Add("id", job.child_value("Job_Id"));
    for (const pugi::xml_node attribute : job.children()) {
      fields.Add(attribute.name(), attribute.child_value());
      for (const pugi::xml_node item : attribute.children())
        fields.Add(absl::StrCat(attribute.name(), ".", item.name()), item.child_value());
    }
  }
  return jobs;
}

PbsJobs ReadPbsJobs(absl::string_view output) {
  if (absl::StartsWith(output, "{")) return ReadPbsJson(output);
  return absl::StartsWith(output, "<") ? ReadTorqueXml(output) : ReadPbsText(output);
}

// A server that keeps no history makes up an entry for each task of an array that has run. Such an
// entry has neither hosts nor times, and would pass for a task that never started.
bool IsForgottenTask(const JobFields& fields) {
  return fields["exec_host"].empty() &&
         (fields["comment"] == "Subjob finished" || fields["comment"] == "Subjob failed");
}

}  // namespace

absl::StatusOr<std::vector<v1::Facts>> ParsePbsQstat(absl::string_view output, double now) {
  ASSIGN_OR_RETURN(const std::vector<JobFields> entries,
                   ReadPbsJobs(absl::StripAsciiWhitespace(output)));
  std::vector<v1::Facts> jobs;
  std::set<std::string> arrays;
  for (const JobFields& fields : entries) {
    if (!ParsePbsJobId(fields["id"]) || fields["job_state"].empty())
      return absl::InvalidArgumentError("a job has no id or job_state");
    v1::Facts facts = PbsFacts(fields, now);
    if (facts.state() == v1::JOB_STATE_UNSPECIFIED) return UnknownStateError(fields["job_state"]);
    const std::string& id = facts.job_id();
    if (id.ends_with(']') && !id.ends_with("[]")) arrays.insert(id.substr(0, id.find('[')) + "[]");
    if (!IsForgottenTask(fields)) jobs.push_back(std::move(facts));
  }
  std::erase_if(jobs,
                [&arrays](const v1::Facts& facts) { return arrays.contains(facts.job_id()); });
  std::stable_sort(jobs.begin(), jobs.end(), InNumericOrder);
  return jobs;
}

}  // namespace jobtop

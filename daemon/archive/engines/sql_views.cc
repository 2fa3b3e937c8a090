#include "daemon/archive/engines/sql_views.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "jobtop/v1/run.pb.h"
#include "model/report/labels.h"

namespace jobtop {
namespace {

// The planner inlines the two SQL functions. Only a text that is not plain ASCII pays for the
// third, which gives bytes that are not UTF-8 as octal escapes.
constexpr const char* kViews = R"(
  CREATE SCHEMA jobtop;

  CREATE FUNCTION jobtop.decoded(bytes bytea) RETURNS text LANGUAGE plpgsql STABLE AS $$
  BEGIN
    RETURN convert_from(bytes, 'UTF8');
  EXCEPTION WHEN data_exception THEN
    RETURN encode(bytes, 'escape');
  END $$;
  CREATE FUNCTION jobtop.text_of(bytes bytea) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN length(bytes) = 0 THEN NULL
      WHEN octet_length(encode(bytes, 'escape')) = length(bytes) THEN encode(bytes, 'escape')
      ELSE jobtop.decoded(bytes) END $$;
  CREATE FUNCTION jobtop.time_of(seconds double precision) RETURNS timestamptz
  LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN seconds > 0 AND seconds < 1e11 THEN to_timestamp(seconds) END $$;

  CREATE VIEW jobtop.runs AS SELECT
    jobtop.text_of(c.name) AS cluster,
    jobtop.text_of(display_id) AS job_id,
    jobtop.text_of(array_id) AS array_id,
    is_first = 1 AS is_first_attempt,
    uid,
    jobtop.text_of(user_name) AS user_name,
    jobtop.text_of(user_group) AS group_name,
    jobtop.text_of(account) AS account,
    jobtop.text_of(queue) AS queue,
    CASE state {states} END AS state,
    jobtop.time_of(eligible_time) AS eligible_time,
    jobtop.time_of(start_time) AS start_time,
    jobtop.time_of(end_time) AS end_time,
    end_time AS end_epoch,
    nullif(nodes, 0) AS nodes,
    nullif(cpus, 0) AS cpus,
    wall_seconds,
    wall_seconds * nullif(cpus, 0) AS core_seconds,
    cpu_seconds,
    cpu_seconds / nullif(wall_seconds * cpus, 0) AS cpu_efficiency,
    nullif(memory_peak_bytes, 0) AS memory_peak_bytes,
    nullif(memory_limit_bytes, 0) AS memory_limit_bytes,
    jobtop.text_of(fault) AS advice,
    gpus,
    wall_seconds * gpus AS gpu_seconds,
    wall_seconds * gpus * (1 - gpu_efficiency) AS idle_gpu_seconds,
    energy_joules,
    gpu_energy_joules
  FROM runs JOIN clusters c ON c.id = cluster;

  CREATE VIEW jobtop.daily_usage AS SELECT
    cluster, (end_time AT TIME ZONE 'UTC')::date AS day, user_name, account, queue,
    count(*) FILTER (WHERE is_first_attempt) AS jobs,
    sum(core_seconds) AS core_seconds,
    sum(cpu_seconds) AS cpu_seconds,
    sum(cpu_seconds) FILTER (WHERE core_seconds > 0)
      / nullif(sum(core_seconds) FILTER (WHERE cpu_seconds IS NOT NULL), 0) AS cpu_efficiency,
    sum(gpu_seconds) AS gpu_seconds,
    sum(idle_gpu_seconds) AS idle_gpu_seconds,
    sum(energy_joules) AS energy_joules
  FROM jobtop.runs GROUP BY 1, 2, 3, 4, 5;

  CREATE VIEW jobtop.nodes AS SELECT
    jobtop.text_of(c.name) AS cluster,
    jobtop.text_of(n.name) AS node,
    jobtop.time_of(max(push_time)) AS last_push_time
  FROM nodes n JOIN clusters c ON c.id = cluster GROUP BY 1, 2;
)";

}  // namespace

std::string SqlViews() {
  std::string states;
  for (int state = v1::JobState_MIN + 1; state <= v1::JobState_MAX; ++state)
    absl::StrAppend(&states, " WHEN ", state, " THEN '",
                    StateName(static_cast<v1::JobState>(state)), "'");
  return absl::StrReplaceAll(kViews, {{"{states}", states}});
}

}  // namespace jobtop

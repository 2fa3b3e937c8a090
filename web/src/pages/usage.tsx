// What one user's jobs used, and how they could use less.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { useAnswer } from "../api";
import { type Chart, TimeChart } from "../charts/time_chart";
import { TimeFrame } from "../charts/time_frame";
import { amount, count, duration, hours } from "../format";
import { AdviceText, Bar, Card, Grade, GRADES, ScopeFields, scopeOf } from "../parts/pieces";
import { Answer, Notes, Notice } from "../parts/states";
import { Link, type Route, useTitle } from "../route";
import type { Report, Savings, Site } from "../types";
import { Totals, UsageTable } from "./reports";

function OverTime({ use }: { use: NonNullable<Savings["over_time"]> }): JSX.Element {
  const edges = useMemo(
    () => [0, ...use.used].map((_, index) => use.start + index * use.seconds),
    [use],
  );
  const chart = useMemo<Chart>(
    () => ({
      title: `Core-hours in each ${{ 3600: "hour", 86400: "day", 604800: "week" }[use.seconds] ?? duration(use.seconds)}`,
      format: amount,
      lines: [
        { label: "used", colour: "cpu", values: use.used.map((seconds) => seconds / 3600) },
        {
          label: "idle",
          colour: "waiting",
          values: use.idle.map((seconds) => seconds / 3600),
          style: "hatched",
        },
      ],
    }),
    [use],
  );
  return (
    <TimeFrame title="Over time" whole={[use.start, use.start + use.used.length * use.seconds]}>
      {(frame) => <TimeChart chart={chart} edges={edges} frame={frame} height={190} />}
    </TimeFrame>
  );
}

function Grades({ grades }: { grades: Savings["grades"] }): JSX.Element {
  const most = Math.max(1, ...Object.values(grades));
  return (
    <Card title="Jobs by grade">
      <ul class="grades">
        {GRADES.map((grade) => (
          <li key={grade} class={`grade-${grade}`}>
            <Grade grade={grade} />
            <Bar share={(grades[grade] ?? 0) / most} />
            {amount(grades[grade] ?? 0)}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function SavingsView({ data, withUser }: { data: Savings; withUser: boolean }): JSX.Element {
  if (data.jobs === 0) return <Notice title="Nothing yet">No job has ended in this period.</Notice>;
  return (
    <>
      <Notes notes={data.notes} />
      <div class="pair uneven">
        {data.over_time && <OverTime use={data.over_time} />}
        <Grades grades={data.grades} />
      </div>
      <Card title="The biggest savings">
        {data.savings.length === 0 && <p>No job in this period wasted anything worth a mention.</p>}
        <ol class="advice">
          {data.savings.map((saving, index) => (
            <li key={index}>
              <AdviceText advice={saving.advice}>
                <p>
                  <strong>
                    <bdi>{saving.name || "Jobs without a name"}</bdi>
                  </strong>
                  {withUser && ` of ${saving.user}`}: {count(saving.jobs, "job")} wasted the worth
                  of {hours(saving.core_seconds)} core-hours. The worst was{" "}
                  <Link to={{ job: saving.worst_job_id }}>job {saving.worst_job_id}</Link>.
                </p>
              </AdviceText>
            </li>
          ))}
        </ol>
        {data.savings.length > 0 && (
          <p class="muted">
            In this list, 4 GiB of unused memory weighs as much as one idle core, and an idle GPU as
            much as 32.
          </p>
        )}
      </Card>
    </>
  );
}

export function UsagePage({ site, route }: { site: Site; route: Route }): JSX.Element {
  const scope = scopeOf(site, route, site.user);
  const title =
    scope.user === ""
      ? "Everybody's usage"
      : scope.user === site.user
        ? "My usage"
        : `Usage of ${scope.user}`;
  useTitle(title);
  const kinds = useAnswer<Report>("report", { ...scope, by: "name" }).data;
  const savings = useAnswer<Savings>("savings", { ...scope });
  const mostIdleFirst = useMemo(
    () =>
      [...(kinds?.usage.rows ?? [])].sort(
        (a, b) => (b.idle_core_seconds ?? 0) - (a.idle_core_seconds ?? 0),
      ),
    [kinds],
  );
  const hasJobs = kinds !== undefined && kinds.usage.total.jobs > 0;
  return (
    <>
      <header class="heading">
        <h1>{title}</h1>
      </header>
      <div class="fields">
        <ScopeFields site={site} scope={scope} />
      </div>
      {hasJobs && <Totals total={kinds.usage.total} />}
      <Answer asked={savings}>
        {(data) => <SavingsView data={data} withUser={scope.user === ""} />}
      </Answer>
      {hasJobs && (
        <Card title="By kind of job">
          <UsageTable
            report={{ ...kinds, usage: { ...kinds.usage, rows: mostIdleFirst } }}
            linkOf={(name) => ({ view: "jobs", ...scope, q: name })}
          />
        </Card>
      )}
    </>
  );
}

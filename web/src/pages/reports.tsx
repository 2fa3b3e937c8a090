// Use and waste, summed by user, account and so on.
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { ask, failureOf, useAnswer } from "../api";
import { amount, bytes, duration, hours, minute, percent } from "../format";
import { Bar, Card, ScopeFields, scopeOf, State, Switch, Tile } from "../parts/pieces";
import { Answer, Notes, Notice } from "../parts/states";
import { type Column, numberColumn, Table, textColumn } from "../parts/table";
import { adjust, Link, type Route, useTitle } from "../route";
import type { Report, Site, Sums, UsageJob, UsageRow } from "../types";

const GROUPINGS: Record<string, string> = {
  user: "User",
  account: "Account",
  queue: "Partition",
  command: "Program",
  name: "Job name",
  node: "Node",
  month: "Month",
};

const gibHours = (sums: Sums): number | undefined =>
  sums.unused_memory_byte_seconds && sums.unused_memory_byte_seconds / 2 ** 30;

export function Totals({ total }: { total: Sums }): JSX.Element {
  return (
    <div class="tiles">
      <Tile title="Jobs" value={amount(total.jobs)} />
      <Tile title="Core-hours held" value={hours(total.core_seconds)}>
        {hours(total.idle_core_seconds)} of them idle
      </Tile>
      <Tile title="CPU efficiency" value={percent(total.cpu_efficiency)}>
        <Bar share={total.cpu_efficiency ?? 0} />
      </Tile>
      <Tile title="Unused memory" value={hours(gibHours(total))}>
        GiB-hours
      </Tile>
      {!!total.gpu_seconds && (
        <Tile title="GPU-hours held" value={hours(total.gpu_seconds)}>
          {hours(total.idle_gpu_seconds)} of them idle
        </Tile>
      )}
    </div>
  );
}

export function UsageTable({
  report,
  linkOf,
}: {
  report: Report;
  linkOf?: (name: string) => Route;
}): JSX.Element {
  const { by, rows, total } = report.usage;
  const most = rows.reduce((highest, row) => Math.max(highest, row.core_seconds ?? 0), 1e-9);
  const columns: (Column<UsageRow> | false)[] = [
    {
      title: GROUPINGS[by] ?? by,
      key: (row) => row.name,
      cell: ({ name, impossible_runs }) => (
        <span title={name}>
          {name && linkOf ? <Link to={linkOf(name)}>{name}</Link> : name || "(none)"}
          {impossible_runs > 0 && " !"}
        </span>
      ),
    },
    numberColumn("Jobs", 5.5, (row) => row.jobs, amount, true),
    numberColumn("Core-hours", 7.5, (row) => row.core_seconds, hours),
    {
      title: "Used, idle (striped)",
      isMinor: true,
      width: 11.5,
      cell: ({ core_seconds = 0, idle_core_seconds }) =>
        idle_core_seconds !== undefined &&
        core_seconds > 0 && (
          <Bar share={core_seconds / most} hatched={idle_core_seconds / core_seconds} />
        ),
    },
    numberColumn("Idle", 6.5, (row) => row.idle_core_seconds, hours, true),
    numberColumn("Efficiency", 6.5, (row) => row.cpu_efficiency, percent),
    numberColumn("Unused GiB·h", 8.2, gibHours, hours, true),
    !!total.gpu_seconds && numberColumn("GPU-hours", 7, (row) => row.gpu_seconds, hours, true),
    !!total.gpu_seconds &&
      numberColumn("Idle GPU·h", 7, (row) => row.idle_gpu_seconds, hours, true),
    !!total.energy_joules &&
      numberColumn(
        "kWh",
        5.5,
        (row) => row.energy_joules && row.energy_joules / 3.6e6,
        amount,
        true,
      ),
    numberColumn("Mean wait", 7.2, (row) => row.average_wait_seconds, duration, true),
    rows.some((row) => row.commonest_fault) &&
      textColumn(
        "Commonest fault",
        10.5,
        (row) => report.faults[row.commonest_fault ?? ""]?.replaceAll("-", " "),
        true,
      ),
  ];
  return <Table label="Usage" rows={rows} columns={columns.filter((column) => !!column)} />;
}

const JOB_COLUMNS: Column<UsageJob>[] = [
  textColumn("Job", undefined, (job) => job.job_id + (job.impossible ? " !" : "")),
  textColumn("User", 8, (job) => job.user),
  textColumn("Partition", 7, (job) => job.queue, true),
  {
    title: "State",
    width: 10.2,
    key: (job) => job.state,
    cell: (job) => <State state={job.state} />,
    isMinor: true,
  },
  numberColumn("Ended", 11, (job) => job.end_time, minute, true),
  numberColumn("CPUs", 5, (job) => job.cpus, amount, true),
  numberColumn("Time", 7, (job) => job.wall_seconds, duration, true),
  numberColumn("CPU time", 7, (job) => job.cpu_seconds, duration, true),
  numberColumn("Efficiency", 6.5, (job) => job.cpu_efficiency, percent),
  numberColumn("Memory", 6.5, (job) => job.memory_peak_bytes, bytes, true),
  numberColumn("Limit", 6.5, (job) => job.memory_limit_bytes, bytes, true),
  numberColumn("GPU-hours", 7, (job) => job.gpu_seconds, hours, true),
];

export function ReportView({
  report,
  tools,
  linkOf,
}: {
  report: Report;
  tools?: ComponentChildren;
  linkOf?: (name: string) => Route;
}): JSX.Element {
  const { total, jobs } = report.usage;
  return (
    <>
      <Notes notes={report.warnings} />
      {total.jobs === 0 ? (
        <Notice title="Nothing yet">No job has ended in this period.</Notice>
      ) : (
        <>
          <Totals total={total} />
          <Card title={report.heading} tools={tools}>
            {jobs ? (
              <Table label="Jobs" rows={jobs} columns={JOB_COLUMNS} />
            ) : (
              <UsageTable report={report} linkOf={linkOf} />
            )}
            {report.notes.map((note) => (
              <p key={note} class="muted">
                {note}
              </p>
            ))}
          </Card>
        </>
      )}
    </>
  );
}

/** Returns why the file could not be saved, or nothing. */
async function saveCsv(question: Route): Promise<string | undefined> {
  let response: Response;
  do response = await ask("csv", question);
  while (response.status === 204);
  if (!response.ok) return (await failureOf(response)).message;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(
    new Blob([((await response.json()) as { csv: string }).csv], { type: "text/csv" }),
  );
  link.download = `usage-by-${question.by}.csv`;
  link.click();
  URL.revokeObjectURL(link.href);
}

export function ReportsPage({ site, route }: { site: Site; route: Route }): JSX.Element {
  useTitle("Reports");
  const [problem, setProblem] = useState<string>();
  const scope = scopeOf(site, route, "");
  const question = { ...scope, by: route.by ?? "user" };
  const save = (): void =>
    void saveCsv(question)
      .catch(() => "The server does not answer.")
      .then(setProblem);
  const day = (label: string, key: "since" | "until"): JSX.Element => (
    <label class="field">
      {label}
      <input
        type="date"
        value={/^\d{4}-\d\d-\d\d$/.test(scope[key] ?? "") ? scope[key] : ""}
        onChange={({ currentTarget: { value } }) =>
          !value.startsWith("0") && adjust({ [key]: value || undefined })
        }
      />
    </label>
  );
  const linkOf =
    question.by === "user"
      ? (user: string): Route => ({ view: "usage", ...scope, user })
      : undefined;
  return (
    <>
      <header class="heading">
        <h1>Reports</h1>
      </header>
      <div class="fields">
        <Switch
          label="One row for each"
          value={question.by}
          options={Object.entries(GROUPINGS)}
          onChange={(by) => adjust({ by })}
        />
        <ScopeFields site={site} scope={scope} />
        {day("From", "since")}
        {day("To", "until")}
      </div>
      <Notes notes={problem ? [problem] : []} />
      <Answer asked={useAnswer<Report>("report", question)}>
        {(report) => (
          <ReportView
            report={report}
            linkOf={linkOf}
            tools={<button onClick={save}>Download CSV</button>}
          />
        )}
      </Answer>
    </>
  );
}

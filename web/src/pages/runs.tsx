// The page of an array, or of several jobs together.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { Histogram } from "../charts/histogram";
import { bytes, count, duration, type Format, percent, ranges } from "../format";
import { JobTable } from "../parts/job_table";
import { AdviceText, Card, Lines, State } from "../parts/pieces";
import { Notes } from "../parts/states";
import { Link, useTitle } from "../route";
import type { JobRow, Measure, RunsPage, Spread } from "../types";

const MEASURES: Record<Measure, { title: string; format: Format; steps: number[] }> = {
  wall: {
    title: "Time",
    format: duration,
    steps: [
      1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 172800, 604800,
      2592000,
    ],
  },
  peak: {
    title: "Memory peak",
    format: bytes,
    steps: Array.from({ length: 40 }, (_, power) => 2 ** (power + 14)),
  },
  work: {
    title: "CPU work",
    format: percent,
    steps: [0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 5, 25, 100],
  },
};

const isCurrent = (row: JobRow): boolean =>
  ["running", "pending", "suspended", "completing"].includes(row.state);

function SpreadCard({
  measure,
  spread,
  rows,
  canOpen,
}: {
  measure: Measure;
  spread: Spread;
  rows: JobRow[];
  canOpen: (id: string) => boolean;
}): JSX.Element {
  const { title, format, steps } = MEASURES[measure];
  const values = useMemo(
    () => rows.flatMap((row) => (isCurrent(row) ? [] : (row[measure] ?? []))),
    [rows, measure],
  );
  const unlisted = spread.outlier_count - spread.outliers.length;
  return (
    <Card
      title={title}
      tools={
        <span class="muted">
          median {format(spread.median)}
          {rows.some(isCurrent) && ", of those that have ended"}
        </span>
      }
    >
      <Histogram values={values} format={format} steps={steps} />
      <h3>{spread.outlier_count === 0 ? "No outliers" : count(spread.outlier_count, "outlier")}</h3>
      <ul class="chips">
        {spread.outliers.map(({ id, value }) => (
          <li key={id}>
            {canOpen(id) ? <Link to={{ job: id }}>{id}</Link> : id} {format(value)}
          </li>
        ))}
        {unlisted > 0 && <li>and {unlisted} more</li>}
      </ul>
    </Card>
  );
}

export function RunsView({ page, isSaved }: { page: RunsPage; isSaved?: boolean }): JSX.Element {
  const title =
    page.id === "" || page.id.includes(",") ? count(page.rows.length, "job") : `Job ${page.id}`;
  useTitle(title);
  const { states, names } = useMemo(() => {
    const counts = new Map<string, number>();
    for (const row of page.rows) counts.set(row.state, (counts.get(row.state) ?? 0) + 1);
    return { states: [...counts], names: [...new Set(page.rows.map((row) => row.name))] };
  }, [page]);
  const canOpen = (id: string): boolean =>
    !isSaved || page.details.some((each) => each.job.job_id === id);
  return (
    <>
      <header class="heading">
        <h1>
          <span class="muted">{title}</span> {names.length === 1 && <bdi>{names[0]}</bdi>}
        </h1>
        {states.map(([state, number]) => (
          <State key={state} state={state} text={`${number} ${state.replaceAll("_", " ")}`} />
        ))}
        {page.waiting > 0 && <State state="pending" text="more are pending" />}
      </header>
      <Notes notes={page.notes} />
      {page.comparison && (
        <Card title="What differed">
          <p class="lead">{page.comparison.text}</p>
          {page.comparison.differences.map(({ text }) => (
            <p key={text}>{text}</p>
          ))}
        </Card>
      )}
      {page.recommendation && (
        <Card title="One request for all of them">
          <AdviceText advice={page.recommendation} />
        </Card>
      )}
      {page.failed.map((array) => (
        <Card key={array.array_id} title={`Tasks of ${array.array_id} that did not complete`}>
          {array.endings?.map(({ text, tasks }) => (
            <p key={text}>
              <strong>{ranges(tasks.map(Number))}</strong>: {text}
            </p>
          ))}
          {array.directives.length > 0 && <p class="muted">To run them again:</p>}
          <Lines lines={array.directives} />
        </Card>
      ))}
      <div class="trio">
        {(Object.entries(page.spreads) as [Measure, Spread][]).map(([measure, spread]) => (
          <SpreadCard
            key={measure}
            measure={measure}
            spread={spread}
            rows={page.rows}
            canOpen={canOpen}
          />
        ))}
      </div>
      <Card
        title={count(page.rows.length, "job")}
        tools={
          isSaved &&
          page.details.length < page.rows.length && (
            <span class="muted">This file has the pages of the first {page.details.length}.</span>
          )
        }
      >
        <JobTable
          label="Jobs"
          rows={page.rows}
          withUser={page.rows.some((row) => row.user !== page.rows[0]?.user)}
          canOpen={canOpen}
        />
      </Card>
    </>
  );
}

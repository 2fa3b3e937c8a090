// One user's jobs: those in the queue, and those that have ended.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { useAnswer } from "../api";
import { count } from "../format";
import { JobTable, searchFor } from "../parts/job_table";
import { Card, Choice, hasFailed, ScopeFields, scopeOf, Search } from "../parts/pieces";
import { Answer, Notes, Warnings } from "../parts/states";
import { adjust, type Route, useTitle } from "../route";
import type { Finished, JobRow, Overview, Site } from "../types";

const FILTERS: Record<string, [string, (row: JobRow) => boolean]> = {
  "": ["All jobs", () => true],
  warned: ["With warnings", (row) => !!row.warnings],
  poor: ["Grade D or worse", (row) => (row.grade ?? "") >= "D"],
  completed: ["Completed", (row) => row.state === "completed"],
  failed: ["Failed in any way", (row) => hasFailed(row.state)],
  out_of_memory: ["Out of memory", (row) => row.state === "out_of_memory"],
  timeout: ["Out of time", (row) => row.state === "timeout"],
};

interface Props {
  title: string;
  rows: JobRow[];
  route: Route;
  withUser: boolean;
  nothing: string;
  isWhole?: boolean;
}

function Jobs({ title, rows, route, withUser, nothing, isWhole = true }: Props): JSX.Element {
  const latestFirst = useMemo(
    () => [...rows].sort((a, b) => (b.start ?? 0) - (a.start ?? 0)),
    [rows],
  );
  const shown = useMemo(
    () => latestFirst.filter(FILTERS[route.show ?? ""]?.[1] ?? Boolean).filter(searchFor(route.q)),
    [latestFirst, route.show, route.q],
  );
  const tally = `${shown.length < rows.length ? `${shown.length.toLocaleString("en")} of ` : ""}${count(rows.length, "job")}${isWhole ? "" : " so far…"}`;
  return (
    <Card
      title={title}
      tools={
        <span class="muted" role="status">
          {tally}
        </span>
      }
    >
      {shown.length > 0 ? (
        <JobTable label={title} rows={shown} withUser={withUser} />
      ) : (
        <p class="muted">{rows.length > 0 ? "No job matches." : nothing}</p>
      )}
    </Card>
  );
}

export function JobsPage({ site, route }: { site: Site; route: Route }): JSX.Element {
  const scope = scopeOf(site, route, site.user);
  const title =
    scope.user === "" ? "All jobs" : scope.user === site.user ? "My jobs" : `Jobs of ${scope.user}`;
  useTitle(title);
  const hasQueue = site.source === "cluster";
  const running = useAnswer<Overview>(hasQueue ? "running" : undefined, { user: scope.user });
  const finished = useAnswer<Finished>("finished", { ...scope });
  const shared = { route, withUser: scope.user === "" };
  return (
    <>
      <header class="heading">
        <h1>{title}</h1>
      </header>
      <div class="fields">
        <Search route={route} />
        <Choice
          label="Show"
          value={route.show ?? ""}
          options={Object.entries(FILTERS).map(([name, [text]]) => [name, text])}
          onChange={(show) => adjust({ show: show || undefined })}
        />
        <ScopeFields site={site} scope={scope} />
      </div>
      {hasQueue && (
        <Answer asked={running}>
          {({ rows, warnings }) => (
            <>
              <Warnings warnings={warnings} />
              <Jobs
                title="Running and waiting"
                rows={rows}
                nothing="No job is in the queue. One that you submit appears here within a minute."
                {...shared}
              />
            </>
          )}
        </Answer>
      )}
      <Answer asked={finished}>
        {({ rows, notes, is_whole }) => (
          <>
            <Notes notes={notes} />
            <Jobs
              title="Finished"
              rows={rows}
              isWhole={is_whole}
              nothing="No job has ended in this period."
              {...shared}
            />
          </>
        )}
      </Answer>
    </>
  );
}

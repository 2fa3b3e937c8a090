import type { JSX } from "preact";
import { useAnswer } from "../api";
import { amount, bytes, duration } from "../format";
import { Answer, Notice } from "../parts/states";
import { useTitle } from "../route";
import type { Job, JobPage, PendingPage, RunsPage } from "../types";
import { JobHeading, JobView } from "./job";
import { RunsView } from "./runs";

function PendingView({ job }: { job: Job }): JSX.Element {
  const request = [
    job.cpus && `${amount(job.cpus)} CPU${job.cpus === 1 ? "" : "s"}`,
    job.memory_limit_bytes && `${bytes(job.memory_limit_bytes)} of memory`,
    job.time_limit_seconds && duration(job.time_limit_seconds),
  ].filter(Boolean);
  return (
    <>
      <JobHeading job={job} />
      <Notice title="This job has not started">
        {job.reason && `The scheduler's reason is "${job.reason}". `}
        {request.length > 0 && `It asks for ${request.join(", ")}. `}
        This page shows the job as soon as it starts.
      </Notice>
    </>
  );
}

/** The page of whatever the id stands for. */
export function JobLoader({ id, until }: { id: string; until?: string }): JSX.Element {
  useTitle(id === "run" ? "Command" : `Job ${id}`);
  return (
    <Answer asked={useAnswer<JobPage | PendingPage | RunsPage>("job", { job: id, until })}>
      {(page) =>
        page.view === "job" ? (
          <JobView page={page} />
        ) : page.view === "runs" ? (
          <RunsView page={page} />
        ) : (
          <PendingView job={page.job} />
        )
      }
    </Answer>
  );
}

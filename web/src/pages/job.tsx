// The page of one job.
import type { JSX } from "preact";
import { JobCharts } from "../charts/job_charts";
import { clock, moment, percent } from "../format";
import { AdviceText, Bar, Card, EnergyLabel, State } from "../parts/pieces";
import { Banner, Notes, Warnings } from "../parts/states";
import { useTitle } from "../route";
import type { Figure, Job, JobPage } from "../types";
import { Commands, Gpus, Nodes, Processes, Steps } from "./job_tables";
import { StacksCard } from "./stacks";

export function JobHeading({
  job,
  outcome,
  liveTime,
}: {
  job: Job;
  outcome?: string;
  liveTime?: number;
}): JSX.Element {
  const isCommand = job.scheduler === "run";
  const facts: [string, string | undefined][] = [
    ["User", job.user],
    ["Queue", job.queue],
    ["Account", job.account],
    ["Nodes", job.node_list],
    ["Attempt", job.restarts ? `${job.restarts + 1}` : undefined],
    job.start_time
      ? ["Started", moment(job.start_time)]
      : ["Submitted", job.submit_time ? moment(job.submit_time) : undefined],
    ["Ended", job.end_time ? moment(job.end_time) : undefined],
    ["Output", job.output_path],
    ["Errors", job.error_path],
  ];
  return (
    <header class="heading">
      <h1>
        {!isCommand && <span class="muted">Job {job.job_id}</span>} <bdi>{job.name}</bdi>
      </h1>
      <State state={job.state} text={outcome} />
      {liveTime !== undefined && <span class="live">Live at {clock(liveTime)}</span>}
      <dl>
        {facts.map(
          ([label, text]) =>
            text && (
              <div key={label}>
                <dt>{label}</dt>
                <dd title={text}>{text.length > 200 ? `${text.slice(0, 200)}…` : text}</dd>
              </div>
            ),
        )}
      </dl>
    </header>
  );
}

function Ending({ page }: { page: JobPage }): JSX.Element | null {
  const { job } = page;
  const sentences = [page.cause, page.last_activity, job.whereabouts].filter(Boolean).join(" ");
  if (!sentences) return null;
  return <Banner isSevere>{sentences}</Banner>;
}

function Verdict({ page }: { page: JobPage }): JSX.Element {
  const { job } = page;
  return (
    <Card title={page.has_ended ? "Grade" : "Grade so far"}>
      <div class="verdict">
        {job.grade && <EnergyLabel grade={job.grade} />}
        <div>
          <p class="lead">{page.verdict ?? job.grade_reason ?? "This job has no grade."}</p>
          {page.verdict && <p>{job.grade_reason}</p>}
        </div>
      </div>
    </Card>
  );
}

/** Joins each figure with the rows that add to it. */
function grouped(figures: Figure[]): Figure[] {
  const groups: Figure[] = [];
  for (const figure of figures) {
    const last = groups[groups.length - 1];
    if (figure.label || !last) groups.push({ ...figure });
    else last.text += `\n${figure.text}`;
  }
  return groups;
}

const METERS: Record<string, string> = { CPU: "cpu", Memory: "memory", GPU: "gpu", Time: "muted" };

function Meters({ figures }: { figures: Figure[] }): JSX.Element {
  return (
    <Card title="Used, of what it asked for">
      <dl class="meters">
        {figures.map(({ label, share, waiting, text }) => (
          <div key={label} style={{ "--fill": `var(--${METERS[label]})` }}>
            <dt>{label}</dt>
            <dd>
              {share !== undefined && (
                <div>
                  <Bar share={share} hatched={waiting} />
                  <strong>{percent(share)}</strong>
                </div>
              )}
              <p>{text}</p>
            </dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}

function AdviceCard({ page }: { page: JobPage }): JSX.Element | null {
  if (page.advice.length === 0 && !page.praise) return null;
  const help = /^https?:\/\//.test(page.help_url ?? "") ? (
    <a href={page.help_url}>Get help</a>
  ) : (
    page.help_url
  );
  return (
    <Card title="Advice" tools={page.advice.length > 0 && help}>
      {page.praise && <p>{page.praise}</p>}
      <ol class="advice">
        {page.advice.map((advice, index) => (
          <li key={index}>
            <AdviceText advice={advice} />
          </li>
        ))}
      </ol>
    </Card>
  );
}

export function JobView({ page }: { page: JobPage }): JSX.Element {
  const { job, live } = page;
  useTitle(job.scheduler === "run" ? "Command" : `Job ${job.job_id}`);
  const figures = grouped(page.figures);
  const details = figures.filter((figure) => !(figure.label in METERS));
  return (
    <>
      <JobHeading job={job} outcome={live ? undefined : job.outcome} liveTime={live?.time} />
      <Ending page={page} />
      {live && <Warnings warnings={live.warnings} />}
      <Notes notes={page.notes} />
      <div class="pair">
        <Verdict page={page} />
        <Meters figures={figures.filter((figure) => figure.label in METERS)} />
      </div>
      <AdviceCard page={page} />
      <JobCharts page={page} />
      {live && <Processes folds={live.folds} />}
      <StacksCard id={job.job_id} kept={page.stacks} canTake={!!live} />
      {details.length > 0 && (
        <Card title="Details">
          <dl class="details">
            {details.map(({ label, text, table }, index) => (
              <div key={index}>
                <dt>{label}</dt>
                <dd>{table ? <pre>{table}</pre> : text}</dd>
              </div>
            ))}
          </dl>
        </Card>
      )}
      <Nodes nodes={page.heat.nodes} />
      <Gpus gpus={job.gpus ?? []} />
      <div class="pair">
        <Steps job={job} />
        <Commands job={job} />
      </div>
    </>
  );
}

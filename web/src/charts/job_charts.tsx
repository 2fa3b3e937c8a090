// All that a job did over time.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { amount, bytes, rate } from "../format";
import type { JobPage, Phase, Point, Summary } from "../types";
import { HeatMap } from "./heat_map";
import { type Chart, type Line, TimeChart } from "./time_chart";
import { type Frame, TimeFrame } from "./time_frame";

function chartsOf(job: Summary): Chart[] {
  const line = (
    label: string,
    colour: string,
    read: (point: Point) => number | undefined,
    style?: Line["style"],
  ): Line[] => {
    const values = job.timeline.map(read);
    return values.some((value) => value !== undefined) ? [{ label, colour, values, style }] : [];
  };
  const working = ({ cpus_busy, cpus_waiting = 0 }: Point): number | undefined =>
    cpus_busy && Math.max(cpus_busy - cpus_waiting, 0);
  const traffic = { format: rate, isBinary: true, least: 1024 };
  const charts: Chart[] = [
    {
      title: "CPUs",
      format: amount,
      limit: job.cpus,
      lines: [
        ...line("working", "cpu", working),
        ...line("waiting", "waiting", (point) => point.cpus_waiting, "hatched"),
      ],
    },
    {
      title: "Memory",
      format: bytes,
      isBinary: true,
      limit: job.memory_limit_bytes,
      lines: line("used", "memory", (point) => point.memory_peak_bytes),
    },
    {
      title: "GPUs",
      format: amount,
      limit: job.gpu_count ?? job.gpus?.length,
      lines: line("busy", "gpu", (point) => point.gpus_busy),
    },
    {
      title: "Reads and writes",
      ...traffic,
      lines: [
        ...line("read", "io", (point) => point.read_bytes_per_second),
        ...line("written", "write", (point) => point.write_bytes_per_second, "dashed"),
      ],
    },
    {
      title: "The nodes' traffic",
      ...traffic,
      lines: [
        ...line("network", "io", (point) => point.network_bytes_per_second),
        ...line("Lustre", "write", (point) => point.lustre_bytes_per_second, "dashed"),
      ],
    },
    {
      title: "Power",
      format: (watts) => `${amount(watts)} W`,
      lines: line("estimated", "waiting", (point) => point.watts),
    },
  ];
  return charts.filter((chart) => chart.lines.length > 0);
}

function Phases({ phases, frame }: { phases: Phase[]; frame: Frame }): JSX.Element {
  const [from, to] = frame.span;
  const place = (time: number): number =>
    100 * Math.max(0, Math.min((time - from) / (to - from), 1));
  return (
    <div class="phases">
      <h3>Phases</h3>
      <div>
        {phases
          .filter((phase) => phase.end_time > from && phase.start_time < to)
          .map((phase) => {
            const name = phase.idle ? "CPUs idle" : (phase.cpu_command ?? "unnamed");
            return (
              <button
                key={phase.start_time}
                class={phase.idle ? "idle" : ""}
                title={`Zoom to ${name}`}
                style={{
                  left: `${place(phase.start_time)}%`,
                  right: `${100 - place(phase.end_time)}%`,
                }}
                onClick={() => frame.zoomTo([phase.start_time, phase.end_time])}
              >
                {name}
              </button>
            );
          })}
      </div>
    </div>
  );
}

export function JobCharts({ page }: { page: JobPage }): JSX.Element | null {
  const { job, heat, marks } = page;
  const charts = useMemo(() => chartsOf(job), [job]);
  const edges = useMemo(
    () =>
      job.timeline.flatMap((point, index, all) =>
        index + 1 < all.length
          ? [point.start_time]
          : [point.start_time, point.start_time + point.seconds],
      ),
    [job],
  );
  const [start = 0, end = 0] = [edges[0], edges[edges.length - 1]];
  if (!(end > start)) return null;
  return (
    <TimeFrame title="Over time" whole={[start, end]}>
      {(frame) => (
        <>
          {!!job.phases?.length && <Phases phases={job.phases} frame={frame} />}
          {charts.map((chart, index) => (
            <TimeChart
              key={chart.title}
              chart={chart}
              edges={edges}
              frame={frame}
              marks={marks}
              namesMarks={index === 0}
              height={index < 3 ? 140 : 104}
            />
          ))}
          {heat.nodes.length > 1 && heat.columns > 0 && <HeatMap heat={heat} frame={frame} />}
        </>
      )}
    </TimeFrame>
  );
}

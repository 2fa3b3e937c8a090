// One quantity over time, as steps.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import uPlot from "uplot";
import type { Format } from "../format";
import type { Mark } from "../types";
import { canvasFont, colour, hatching, useLatest, usePlot, valueAxis } from "./plot";
import { type Frame, optionsInFrame, PlotInFrame } from "./time_frame";

export interface Line {
  label: string;
  colour: string;
  values: (number | undefined)[];
  /** A hatched line is stacked on the one before it. */
  style?: "hatched" | "dashed";
}

export interface Chart {
  title: string;
  lines: Line[];
  format: Format;
  isBinary?: boolean;
  limit?: number;
  /** The axis reaches at least this far, so that noise does not look like activity. */
  least?: number;
}

interface Props {
  chart: Chart;
  /** The start of each step, and then the end of the last. */
  edges: number[];
  frame: Frame;
  marks?: Mark[];
  namesMarks?: boolean;
  height?: number;
}

function drawGuides(plot: uPlot, { chart, marks = [], namesMarks }: Props): void {
  const { ctx: pen, bbox: box } = plot;
  const unit = devicePixelRatio;
  pen.save();
  pen.font = canvasFont();
  pen.textBaseline = "top";
  const line = (path: string, ink: string, dashes: number[]): void => {
    pen.strokeStyle = pen.fillStyle = colour(ink);
    pen.lineWidth = 1.25 * unit;
    pen.setLineDash(dashes.map((each) => each * unit));
    pen.stroke(new Path2D(path));
  };
  if (chart.limit)
    line(`M${box.left} ${plot.valToPos(chart.limit, "y", true)}h${box.width}`, "text", [5, 4]);
  marks.forEach((mark, index) => {
    // A kill can be recorded a moment after the last sample.
    const x = plot.valToPos(
      Math.min(mark.time, plot.data[0][plot.data[0].length - 1] ?? mark.time),
      "x",
      true,
    );
    if (x < box.left - unit || x > box.left + box.width + unit) return;
    line(
      `M${x} ${box.top}v${box.height}`,
      mark.is_kill ? "bad" : "warning",
      mark.is_kill ? [] : [2, 3],
    );
    if (!namesMarks) return;
    const isLate = x > box.left + box.width / 2;
    const place = [
      `${mark.is_kill ? "✕" : "!"} ${mark.text}`,
      x + (isLate ? -5 : 5) * unit,
      box.top + (16 + 15 * (index % 5)) * unit,
    ] as const;
    pen.textAlign = isLate ? "right" : "left";
    pen.setLineDash([]);
    pen.strokeStyle = colour("card");
    pen.lineWidth = 4 * unit;
    pen.lineJoin = "round";
    pen.strokeText(...place);
    pen.fillText(...place);
  });
  pen.restore();
}

function seriesOf(line: Line): uPlot.Series {
  const fills = {
    hatched: hatching(line.colour),
    dashed: undefined,
    plain: `${colour(line.colour)}55`,
  };
  return {
    stroke: colour(line.colour),
    fill: fills[line.style ?? "plain"],
    width: 1.5,
    dash: line.style === "dashed" ? [4, 3] : undefined,
    paths: uPlot.paths.stepped?.({ align: 1 }),
    points: { show: false },
  };
}

export function TimeChart(props: Props): JSX.Element {
  const { chart, edges, frame } = props;
  const latest = useLatest(props);
  const data = useMemo<uPlot.AlignedData>(() => {
    const drawn = chart.lines.map((line, index) => {
      const base = line.style === "hatched" ? chart.lines[index - 1]?.values : undefined;
      const values = line.values.map((value, step) =>
        base ? (base[step] ?? 0) + (value ?? 0) : (value ?? null),
      );
      return [...values, values[values.length - 1] ?? null];
    });
    // A line that is stacked on another is drawn first. New data also makes uPlot read the span.
    return frame.span && [edges, ...drawn.reverse()];
  }, [chart, edges, frame.span]);
  const box = usePlot(
    chart.lines.map((line) => line.label).join(),
    () => {
      const { x, xAxis, ...shared } = optionsInFrame(() => latest.current.frame);
      const top = (most: number | null): number =>
        1.08 * Math.max(most ?? 0, latest.current.chart.limit ?? 0, chart.least ?? 1e-6);
      const isStacked = chart.lines[1]?.style === "hatched";
      return {
        ...shared,
        height: props.height ?? 140,
        scales: { x, y: { range: (_, _least, most) => [0, top(most)] } },
        axes: [xAxis, valueAxis(chart.format, chart.isBinary)],
        series: [{}, ...chart.lines.map(seriesOf).reverse()],
        bands: isStacked ? [{ series: [1, 2] }] : [],
        hooks: { draw: [(plot) => drawGuides(plot, latest.current)] },
      };
    },
    data,
  );
  const { time } = frame;
  const step = time === undefined ? undefined : edges.findIndex((edge) => edge > time) - 1;
  return (
    <figure class="chart">
      <figcaption>
        <h3>{chart.title}</h3>
        {chart.lines.map((line) => (
          <span key={line.label}>
            <i class={`key ${line.style ?? ""}`} style={{ color: `var(--${line.colour})` }} />
            {line.label} {step !== undefined && <output>{chart.format(line.values[step])}</output>}
          </span>
        ))}
        {!!chart.limit && (
          <span>
            <i class="key dashed" />
            asked for {chart.format(chart.limit)}
          </span>
        )}
      </figcaption>
      <PlotInFrame box={box} frame={frame} />
    </figure>
  );
}

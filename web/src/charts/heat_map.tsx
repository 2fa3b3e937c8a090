// A job's nodes over time: one row for each, or for several where there are more than fit.
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type uPlot from "uplot";
import { level, percent } from "../format";
import { Switch } from "../parts/pieces";
import type { Heat, HeatNode } from "../types";
import { axis, colour, hatching, useLatest, usePlot } from "./plot";
import { type Frame, optionsInFrame, PlotInFrame } from "./time_frame";

type Kind = "cpu" | "memory" | "gpu";
const MOST_ROWS = 128;

/** Of the nodes that share a row, each cell shows the one that stands out, so that none hides. */
function cellOf(
  nodes: HeatNode[],
  kind: Kind,
  column: number,
): { node?: HeatNode; share?: number } {
  let chosen: { node?: HeatNode; share?: number } = { node: nodes[0] };
  for (const node of nodes) {
    const share = level(node[kind] ?? "", column);
    if (share === undefined && node.status === "missing") return { node };
    if (share === undefined) continue;
    if (
      chosen.share === undefined ||
      (kind === "memory" ? share > chosen.share : share < chosen.share)
    )
      chosen = { node, share };
  }
  return chosen;
}

function drawCells(plot: uPlot, heat: Heat, rows: HeatNode[][], kind: Kind): void {
  const { ctx: pen, bbox: box } = plot;
  const edge = (column: number): number =>
    Math.round(
      plot.valToPos(heat.start + ((heat.end - heat.start) * column) / heat.columns, "x", true),
    );
  const top = (row: number): number => Math.round(box.top + (box.height * row) / rows.length);
  const gap = rows.length <= 32 ? Math.round(devicePixelRatio) : 0;
  const [empty, full, unknown] = [colour("track"), colour(kind), hatching("muted")];
  pen.save();
  pen.clip(new Path2D(`M${box.left} ${box.top}h${box.width}v${box.height}h${-box.width}z`));
  rows.forEach((nodes, row) => {
    for (let column = 0; column < heat.columns; ++column) {
      const { share } = cellOf(nodes, kind, column);
      const place = [
        edge(column),
        top(row),
        edge(column + 1) - edge(column),
        top(row + 1) - top(row) - gap,
      ] as const;
      pen.globalAlpha = 1;
      pen.fillStyle = share === undefined ? unknown : empty;
      pen.fillRect(...place);
      pen.globalAlpha = share ?? 0;
      pen.fillStyle = full;
      pen.fillRect(...place);
    }
  });
  pen.restore();
}

export function HeatMap({ heat, frame }: { heat: Heat; frame: Frame }): JSX.Element {
  const [kind, setKind] = useState<Kind>("cpu");
  const [row, setRow] = useState<number>();
  const size = Math.ceil(heat.nodes.length / MOST_ROWS);
  const rows = useMemo(
    () =>
      Array.from({ length: Math.ceil(heat.nodes.length / size) }, (_, index) =>
        heat.nodes.slice(index * size, (index + 1) * size),
      ),
    [heat, size],
  );
  const latest = useLatest({ heat, rows, frame });
  const data = useMemo<uPlot.AlignedData>(
    () =>
      frame.span && [
        [heat.start, heat.end],
        [0, 0],
      ],
    [heat, frame.span],
  );
  const box = usePlot(
    `${kind} ${rows.length}`,
    () => {
      const hover = (plot: uPlot): void => {
        const top = plot.cursor.top ?? -1;
        setRow(top < 0 ? undefined : Math.floor(plot.posToVal(top, "y")));
      };
      const { x, xAxis, ...shared } = optionsInFrame(() => latest.current.frame, hover);
      const stride = Math.ceil(rows.length / 16);
      const name = (split: number): string =>
        (latest.current.rows[Math.floor(split)]?.[0]?.name ?? "").slice(-10);
      return {
        ...shared,
        height: 34 + Math.min(24 * rows.length, 384),
        scales: { x, y: { dir: -1, range: [0, rows.length] } },
        axes: [
          { ...xAxis, grid: { show: false } },
          axis({
            size: 72,
            grid: { show: false },
            splits: rows.map((_, index) => index + 0.5).filter((_, index) => index % stride === 0),
            values: (_, splits) => splits.map(name),
          }),
        ],
        series: [{}, { paths: () => null, points: { show: false } }],
        hooks: {
          draw: [(plot) => drawCells(plot, latest.current.heat, latest.current.rows, kind)],
        },
      };
    },
    data,
  );
  const column = Math.floor(
    (heat.columns * ((frame.time ?? NaN) - heat.start)) / (heat.end - heat.start),
  );
  const cell = Number.isNaN(column)
    ? undefined
    : cellOf(rows[row ?? -1] ?? heat.nodes, kind, column);
  const kinds: [Kind, string][] = [
    ["cpu", "Working CPUs"],
    ["memory", "Memory"],
  ];
  if (heat.nodes.some((node) => node.gpu)) kinds.push(["gpu", "GPUs"]);
  const extreme = kind === "memory" ? "fullest" : "idlest";
  return (
    <figure class="chart">
      <figcaption>
        <h3>Nodes</h3>
        <Switch
          label="What the map shows"
          value={kind}
          options={kinds}
          onChange={(value) => setKind(value as Kind)}
        />
        <span>
          0 <i class="key ramp" style={{ color: `var(--${kind})` }} />
          100%
        </span>
        <span>
          <i class="key hatched muted" />
          unknown
        </span>
        {size > 1 && (
          <span>
            Each row shows the {extreme} of {size} nodes
          </span>
        )}
        {cell && (
          <output>
            {row === undefined && `${extreme}: `}
            {cell.node?.name} {percent(cell.share)}
          </output>
        )}
      </figcaption>
      <PlotInFrame box={box} frame={frame} />
    </figure>
  );
}

// What all the charts share: a uPlot that follows its box's width and the colour scheme.
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { type Format, moment } from "../format";

export type Span = [number, number];

export const colour = (name: string): string =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** Stripes, which tell waiting or idleness from work without the help of colour. */
export function hatching(name: string): CanvasPattern | string {
  const tile = document.createElement("canvas");
  const size = (tile.width = tile.height = Math.round(6 * devicePixelRatio));
  const pen = tile.getContext("2d");
  if (!pen) return colour(name);
  pen.fillStyle = `${colour(name)}30`;
  pen.fillRect(0, 0, size, size);
  pen.strokeStyle = colour(name);
  pen.lineWidth = devicePixelRatio;
  pen.stroke(new Path2D(`M0 ${size}L${size} 0`));
  return pen.createPattern(tile, "repeat") ?? colour(name);
}

const FONT = "Inter, system-ui, sans-serif";
export const canvasFont = (): string => `600 ${11 * devicePixelRatio}px ${FONT}`;

export function axis(more: uPlot.Axis = {}): uPlot.Axis {
  return {
    stroke: colour("muted"),
    font: `11px ${FONT}`,
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
    ...more,
  };
}

const POWERS_OF_TWO = Array.from({ length: 60 }, (_, power) => 2 ** power);

export function valueAxis(format: Format, isBinary = false): uPlot.Axis {
  return axis({
    size: 72,
    space: 26,
    values: (_, splits) => splits.map(format),
    ...(isBinary && { incrs: POWERS_OF_TWO }),
  });
}

export function timeAxis(): uPlot.Axis {
  const label = (time: number, step: number): string => {
    const text = moment(time);
    if (step >= 86400) return step >= 28 * 86400 ? text.slice(0, 7) : text.slice(5, 10);
    if (step < 60) return text.slice(11);
    return text.endsWith("00:00:00") ? text.slice(5, 10) : text.slice(11, 16);
  };
  return axis({
    size: 26,
    space: 84,
    values: (_, splits, _axis, _space, step) =>
      splits.map((time) => (Number.isInteger(time) ? label(time, step) : "")),
  });
}

function useIsDark(): boolean {
  const [query] = useState(() => matchMedia("(prefers-color-scheme: dark)"));
  const [isDark, setIsDark] = useState(query.matches);
  useEffect(() => {
    const update = (): void => setIsDark(query.matches);
    query.addEventListener("change", update);
    return () => query.removeEventListener("change", update);
  }, [query]);
  return isDark;
}

/** Returns a reference whose value is always that of the latest drawing, for uPlot's callbacks. */
export function useLatest<T>(value: T): { current: T } {
  const latest = useRef(value);
  latest.current = value;
  return latest;
}

/**
 * Draws a plot in the element that gets the returned reference. The plot is made anew when `shape`
 * changes, and redrawn when `data` does. So the cursor stays where it is while a job runs.
 */
export function usePlot(
  shape: string,
  options: () => Omit<uPlot.Options, "width">,
  data: uPlot.AlignedData,
): RefObject<HTMLDivElement> {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const latest = useLatest({ options, data });
  const isDark = useIsDark();
  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const made = new uPlot(
      { legend: { show: false }, ...latest.current.options(), width: element.clientWidth },
      latest.current.data,
      element,
    );
    const observer = new ResizeObserver(() => {
      if (made.width !== element.clientWidth)
        made.setSize({ width: element.clientWidth, height: made.height });
    });
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [shape, isDark, latest]);
  useLayoutEffect(() => plot.current?.setData(data), [data]);
  return box;
}

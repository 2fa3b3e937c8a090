import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import uPlot from "uplot";
import { amount, type Format } from "../format";
import { axis, colour, useLatest, usePlot } from "./plot";

const BINS = 30;

/** How many jobs have each value, from 0 to the highest. `steps` are the axis's possible steps. */
export function Histogram({
  values,
  format,
  steps,
}: {
  values: number[];
  format: Format;
  steps: number[];
}): JSX.Element {
  const top = useMemo(
    () => 1.05 * values.reduce((most, value) => Math.max(most, value), steps[0] ?? 1),
    [values, steps],
  );
  const data = useMemo<uPlot.AlignedData>(() => {
    const counts = Array<number | null>(BINS).fill(null);
    for (const value of values) {
      const bin = Math.floor((BINS * value) / top);
      counts[bin] = (counts[bin] ?? 0) + 1;
    }
    return [counts.map((_, bin) => ((bin + 0.5) * top) / BINS), counts];
  }, [values, top]);
  const latestTop = useLatest(top);
  const box = usePlot(
    "",
    () => ({
      height: 150,
      padding: [8, 24, 0, 0],
      cursor: { show: false },
      scales: {
        x: { time: false, range: () => [0, latestTop.current] },
        y: { range: (_, _least, most) => [0, 1.05 * most] },
      },
      axes: [
        axis({ size: 26, space: 70, incrs: steps, values: (_, splits) => splits.map(format) }),
        axis({
          size: 46,
          space: 24,
          incrs: [1, 2, 5]
            .flatMap((each) => [1, 10, 100, 1e3, 1e4, 1e5].map((power) => each * power))
            .sort((a, b) => a - b),
          values: (_, splits) => splits.map(amount),
        }),
      ],
      series: [
        {},
        {
          fill: colour("cpu"),
          stroke: colour("cpu"),
          width: 1,
          paths: uPlot.paths.bars?.({ size: [0.85] }),
          points: { show: false },
        },
      ],
    }),
    data,
  );
  return <div ref={box} />;
}

// The zoom and the cursor that a group of charts over time shares.
import type { ComponentChildren, JSX, RefObject } from "preact";
import { useMemo, useState } from "preact/hooks";
import uPlot from "uplot";
import { moment, TIME_ZONE } from "../format";
import { Card } from "../parts/pieces";
import { type Span, timeAxis } from "./plot";

export interface Frame {
  span: Span;
  /** The time at the cursor. */
  time?: number;
  setTime: (time?: number) => void;
  zoomTo: (span?: Span) => void;
}

/** The options with which a chart joins its frame. */
export function optionsInFrame(
  frame: () => Frame,
  onHover?: (plot: uPlot) => void,
): Pick<uPlot.Options, "cursor" | "tzDate" | "padding" | "plugins"> & {
  x: uPlot.Scale;
  xAxis: uPlot.Axis;
} {
  const setCursor = (plot: uPlot): void => {
    const left = plot.cursor.left ?? -1;
    if (plot.cursor.event) frame().setTime(left < 0 ? undefined : plot.posToVal(left, "x"));
    onHover?.(plot);
  };
  const setSelect = (plot: uPlot): void => {
    const { left, width } = plot.select;
    if (width > 4) frame().zoomTo([plot.posToVal(left, "x"), plot.posToVal(left + width, "x")]);
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  return {
    cursor: {
      x: false,
      y: false,
      points: { show: false },
      drag: { setScale: false },
      bind: { dblclick: () => () => (frame().zoomTo(), null) },
    },
    tzDate: (time) => uPlot.tzDate(new Date(1000 * time), TIME_ZONE),
    padding: [8, 24, 0, 0],
    plugins: [{ hooks: { setCursor, setSelect } }],
    x: { range: () => frame().span },
    xAxis: timeAxis(),
  };
}

/** The element of a plot that has the frame's options, with the shared cursor over it. */
export function PlotInFrame({
  box,
  frame,
}: {
  box: RefObject<HTMLDivElement>;
  frame: Frame;
}): JSX.Element {
  const share = ((frame.time ?? NaN) - frame.span[0]) / (frame.span[1] - frame.span[0]);
  return (
    <div class="canvas">
      <div ref={box} />
      {share >= 0 && share <= 1 && (
        <div class="cursor">
          <i style={{ left: `${100 * share}%` }} />
        </div>
      )}
    </div>
  );
}

export function TimeFrame(props: {
  title: string;
  whole: Span;
  children: (frame: Frame) => ComponentChildren;
}): JSX.Element {
  const [start, end] = props.whole;
  const [zoom, setZoom] = useState<Span>();
  const [time, setTime] = useState<number>();
  const span = useMemo<Span>(() => zoom ?? [start, end], [zoom, start, end]);
  const length = span[1] - span[0];
  const showAround = (middle: number, seconds: number): void => {
    const from = Math.max(start, Math.min(middle - seconds / 2, end - seconds));
    setZoom(seconds >= end - start ? undefined : [from, from + seconds]);
  };
  const zoomBy = (factor: number): void =>
    showAround(time ?? span[0] + length / 2, Math.max(length * factor, 2));
  const moveBy = (steps: number): void => {
    const next = Math.max(
      start,
      Math.min((time ?? span[0]) + (steps * length) / 64, end - length / 1000),
    );
    setTime(next);
    if (next < span[0] || next > span[1]) showAround(next, length);
  };
  const actions: Record<string, () => void> = {
    ArrowLeft: () => moveBy(-1),
    ArrowRight: () => moveBy(1),
    "+": () => zoomBy(0.5),
    "-": () => zoomBy(2),
    "0": () => setZoom(undefined),
  };
  const press = (event: KeyboardEvent): void => {
    const action = event.ctrlKey || event.metaKey || event.altKey ? undefined : actions[event.key];
    if (action) event.preventDefault();
    action?.();
  };
  const tools = (
    <>
      <span class="muted at">{time === undefined ? "Drag to zoom" : moment(time)}</span>
      <div class="switch">
        <button aria-label="Zoom in" onClick={actions["+"]}>
          +
        </button>
        <button aria-label="Zoom out" disabled={!zoom} onClick={actions["-"]}>
          −
        </button>
        <button disabled={!zoom} onClick={actions["0"]}>
          All
        </button>
      </div>
    </>
  );
  return (
    <Card title={props.title} tools={tools}>
      <div
        class="frame"
        tabIndex={0}
        role="group"
        aria-label="Charts. The arrow keys move the cursor, and + and - zoom."
        onKeyDown={press}
      >
        {props.children({ span, time, setTime, zoomTo: setZoom })}
      </div>
    </Card>
  );
}

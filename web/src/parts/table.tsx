// A sortable table. A long one scrolls by itself, and draws only the rows that are in view.
import {
  elementScroll,
  observeElementOffset,
  observeElementRect,
  Virtualizer,
} from "@tanstack/virtual-core";
import type { ComponentChildren, JSX, RefObject } from "preact";
import { useLayoutEffect, useMemo, useReducer, useRef, useState } from "preact/hooks";
import type { Format } from "../format";

export interface Column<Row> {
  title: string;
  /** In units of the font's size. Columns without one share what is left. */
  width?: number;
  cell: (row: Row) => ComponentChildren;
  /** What the column is sorted by. */
  key?: (row: Row) => number | string | undefined;
  isNumber?: boolean;
  /** A narrow screen leaves the column out. */
  isMinor?: boolean;
}

export function numberColumn<Row>(
  title: string,
  width: number,
  key: (row: Row) => number | undefined,
  format: Format,
  isMinor = false,
): Column<Row> {
  return { title, width, key, cell: (row) => format(key(row)), isNumber: true, isMinor };
}

export function textColumn<Row>(
  title: string,
  width: number | undefined,
  key: (row: Row) => string | undefined,
  isMinor = false,
): Column<Row> {
  return { title, width, key, cell: (row) => <span title={key(row)}>{key(row)}</span>, isMinor };
}

const ROW_PIXELS = 36;
const MOST_PLAIN_ROWS = 60;
const NATURAL = new Intl.Collator("en", { numeric: true });

function sorted<Row>(rows: Row[], key: Column<Row>["key"], direction: number): Row[] {
  if (!key) return rows;
  return rows
    .map((row) => ({ row, value: key(row) }))
    .sort(({ value: a }, { value: b }) => {
      if (a === undefined || b === undefined)
        return Number(a === undefined) - Number(b === undefined);
      return (
        direction * (typeof a === "number" ? a - (b as number) : NATURAL.compare(a, b as string))
      );
    })
    .map(({ row }) => row);
}

/** Returns the first row in view, and the one after the last. */
function useRowsInView(scroller: RefObject<HTMLDivElement>, count: number): [number, number] {
  const [, redraw] = useReducer((draws: number) => draws + 1, 0);
  const options = {
    count,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_PIXELS,
    overscan: 10,
    initialRect: { width: 0, height: innerHeight },
    onChange: () => redraw(undefined),
    scrollToFn: elementScroll,
    observeElementRect,
    observeElementOffset,
  };
  const [virtualizer] = useState(() => new Virtualizer<HTMLDivElement, Element>(options));
  virtualizer.setOptions(options);
  useLayoutEffect(() => virtualizer._didMount(), [virtualizer]);
  useLayoutEffect(() => virtualizer._willUpdate());
  if (count <= MOST_PLAIN_ROWS) return [0, count];
  const indexes = virtualizer.getVirtualIndexes();
  return [indexes[0] ?? 0, (indexes[indexes.length - 1] ?? 0) + 1];
}

export function Table<Row>({
  label,
  columns,
  rows,
}: {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
}): JSX.Element {
  const [order, setOrder] = useState<{ title: string; direction: number }>();
  const key = columns.find((column) => column.title === order?.title)?.key;
  // A column's key is a new function at each drawing, but its title says what it is.
  // eslint-disable-next-line react-hooks/exhaustive-deps
  const shown = useMemo(() => sorted(rows, key, order?.direction ?? 1), [rows, order]);
  const scroller = useRef<HTMLDivElement>(null);
  const [first, end] = useRowsInView(scroller, shown.length);
  const classOf = (column: Column<Row>): string =>
    `${column.isNumber ? "number" : ""} ${column.isMinor ? "minor" : ""}`;
  const sortBy = ({ title, isNumber }: Column<Row>): void =>
    setOrder({ title, direction: order?.title === title ? -order.direction : isNumber ? -1 : 1 });
  const widthOf = (some: Column<Row>[]): string =>
    `${some.reduce((sum, column) => sum + (column.width ?? 9), 0)}em`;
  const gap = (count: number): JSX.Element | false =>
    count > 0 && <tr aria-hidden="true" style={{ height: `${count * ROW_PIXELS}px` }} />;
  return (
    <div
      class={shown.length > MOST_PLAIN_ROWS ? "table long" : "table"}
      ref={scroller}
      tabIndex={0}
      role="group"
      aria-label={label}
    >
      <table
        aria-rowcount={shown.length + 1}
        style={{
          "--all": widthOf(columns),
          "--major": widthOf(columns.filter((column) => !column.isMinor)),
        }}
      >
        <thead>
          <tr>
            {columns.map((column) => (
              <th
                key={column.title}
                class={classOf(column)}
                style={{ width: column.width && `${column.width}em` }}
                aria-sort={
                  order?.title === column.title
                    ? order.direction > 0
                      ? "ascending"
                      : "descending"
                    : undefined
                }
              >
                {column.key ? (
                  <button onClick={() => sortBy(column)}>{column.title}</button>
                ) : (
                  column.title
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {gap(first)}
          {shown.slice(first, end).map((row, index) => (
            <tr key={first + index} aria-rowindex={first + index + 2}>
              {columns.map((column) => (
                <td key={column.title} class={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
          {gap(shown.length - end)}
        </tbody>
      </table>
    </div>
  );
}

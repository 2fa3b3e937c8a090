import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { amount, bytes, duration, minute, moment, percent, tenths } from "../format";
import { Link, type Route } from "../route";
import type { JobRow } from "../types";
import { Grade, Sparkline, State } from "./pieces";
import { type Column, numberColumn, Table, textColumn } from "./table";

/** Returns a test for the jobs that hold all the words of a search. */
export function searchFor(text = ""): (row: JobRow) => boolean {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  return (row) => {
    if (words.length === 0) return true;
    const all = [row.id, row.name, row.user, row.queue, row.account, row.warnings]
      .join(" ")
      .toLowerCase();
    return words.every((word) => all.includes(word));
  };
}

function Remarks({ row }: { row: JobRow }): JSX.Element {
  if (!row.warnings) return <span class="muted">{row.reason}</span>;
  const text = row.warnings.join("; ");
  return (
    <span class="remark" title={text}>
      {text}
    </span>
  );
}

function surveyOf(rows: JobRow[]): {
  hasGpus: boolean;
  hasStrips: boolean;
  idWidth: number;
  reused: Set<string>;
} {
  const [seen, reused] = [new Set<string>(), new Set<string>()];
  let longest = 0;
  for (const { id } of rows) {
    (seen.has(id) ? reused : seen).add(id);
    longest = Math.max(longest, id.length);
  }
  return {
    hasGpus: rows.some((row) => row.gpus),
    hasStrips: rows.some((row) => row.cpu),
    idWidth: Math.min(Math.max(1.3 + 0.66 * longest, 4.5), 12),
    reused,
  };
}

interface Props {
  label: string;
  rows: JobRow[];
  withUser?: boolean;
  /** The table shows what is idle now, in place of the jobs' states and starts. */
  isNow?: boolean;
  canOpen?: (id: string) => boolean;
}

export function JobTable({ label, rows, withUser, isNow, canOpen }: Props): JSX.Element {
  const { hasGpus, hasStrips, idWidth, reused } = useMemo(() => surveyOf(rows), [rows]);
  // An id stands for the latest job that had it, unless a time says otherwise.
  const routeOf = ({ id, start, wall = 0 }: JobRow): Route => ({
    job: id,
    until: reused.has(id) && start ? moment(start + wall + 2) : undefined,
  });
  const columns: (Column<JobRow> | false | undefined)[] = [
    {
      title: "Job",
      width: idWidth,
      key: (row) => row.id,
      cell: (row) =>
        canOpen?.(row.id) === false ? (
          row.id
        ) : (
          <Link to={routeOf(row)}>
            <span title={row.id}>{row.id}</span>
          </Link>
        ),
    },
    {
      title: "Grade",
      width: 4.4,
      key: (row) => row.grade,
      cell: (row) => <Grade grade={row.grade} />,
    },
    textColumn("Name", undefined, (row) => row.name, isNow),
    withUser && textColumn("User", 6.5, (row) => row.user, !isNow),
    !isNow && {
      title: "State",
      width: 10.2,
      key: (row) => row.state,
      cell: (row) => <State state={row.state} />,
    },
    !isNow && {
      ...numberColumn("Started", 10.8, (row) => row.start, minute, true),
      isNumber: false,
    },
    numberColumn("Time", 7.6, (row) => row.wall, duration, true),
    numberColumn("CPUs", 4.4, (row) => row.cpus, amount, true),
    isNow && numberColumn("Idle cores", 6.2, (row) => row.idle_cores, tenths),
    hasGpus && numberColumn("GPUs", 4.4, (row) => row.gpus, amount, true),
    hasGpus && isNow && numberColumn("Idle GPUs", 6.2, (row) => row.idle_gpus, tenths, true),
    {
      ...numberColumn<JobRow>("CPU work", hasStrips ? 9 : 6.4, (row) => row.work, percent, true),
      cell: (row) => (
        <span class="sparked">
          <Sparkline strip={row.cpu} kind="cpu" />
          {percent(row.work)}
        </span>
      ),
    },
    {
      ...numberColumn<JobRow>("Memory peak", hasStrips ? 11 : 8, (row) => row.peak, bytes, true),
      cell: (row) => (
        <span class="sparked" title={`${bytes(row.peak)} of ${bytes(row.limit)}`}>
          <Sparkline strip={row.memory} kind="memory" />
          {bytes(row.peak)}
        </span>
      ),
    },
    {
      title: "Warnings",
      key: (row) => row.warnings?.[0],
      cell: (row) => <Remarks row={row} />,
      isMinor: !isNow,
    },
  ];
  return <Table label={label} rows={rows} columns={columns.filter((column) => !!column)} />;
}

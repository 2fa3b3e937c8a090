// The tables on a job's page.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { amount, bytes, count, duration, moment, percent, rate, tenths } from "../format";
import { Card, Sparkline } from "../parts/pieces";
import { type Column, numberColumn, Table, textColumn } from "../parts/table";
import type { Command, Fold, Gpu, HeatNode, Process, Step, Summary } from "../types";

type ProcessRow = Omit<Process, "pid"> & { who: string; isMember?: boolean };

function processRows(folds: Fold[]): ProcessRow[] {
  const total = (fold: Fold): number => fold.count * (fold.cpu_percent ?? 0);
  return [...folds]
    .sort((a, b) => total(b) - total(a))
    .flatMap((fold) => {
      const isListed = fold.members.length === fold.count;
      const members = (isListed ? fold.members : fold.members.slice(0, 1)).map((member) => ({
        ...member,
        who:
          (member.rank === undefined ? `${member.pid}` : `rank ${member.rank}`) +
          (isListed ? "" : ", slowest"),
        isMember: fold.count > 1,
      }));
      if (fold.count === 1) return members;
      return [
        {
          ...fold,
          who: `×${fold.count}, mean`,
          node: fold.nodes ?? count(fold.node_count, "node"),
          command: members[0]?.command ?? "",
        },
        ...members,
      ];
    });
}

export function Processes({ folds }: { folds: Fold[] }): JSX.Element {
  const rows = useMemo(() => processRows(folds), [folds]);
  const columns: Column<ProcessRow>[] = [
    {
      title: "Process",
      width: 9.5,
      cell: (row) => <span class={row.isMember ? "member" : ""}>{row.who}</span>,
    },
    textColumn("Node", 7, (row) => row.node, true),
    textColumn("Step", 4.6, (row) => row.step, true),
    textColumn("State", 4.2, (row) => row.state, true),
    numberColumn("%CPU", 5, (row) => row.cpu_percent, tenths),
    numberColumn("%Wait", 5, (row) => row.waiting_percent, tenths, true),
    numberColumn("Memory", 6.2, (row) => row.rss_bytes, bytes, true),
    numberColumn("Read", 7, (row) => row.read_bytes_per_second, rate, true),
    numberColumn("Written", 7, (row) => row.write_bytes_per_second, rate, true),
    {
      title: "Command",
      key: (row) => row.command,
      cell: (row) => <code title={row.command}>{row.command}</code>,
    },
  ];
  return (
    <Card title="Processes">
      {rows.length > 0 ? (
        <Table label="Processes" rows={rows} columns={columns} />
      ) : (
        <p class="muted">No process of the job is running now.</p>
      )}
    </Card>
  );
}

export function Nodes({ nodes }: { nodes: HeatNode[] }): JSX.Element | null {
  const rows = useMemo(() => [...nodes].sort((a, b) => (a.work ?? -1) - (b.work ?? -1)), [nodes]);
  if (nodes.length < 2 || !nodes.some((node) => node.cpu !== "" || node.problem)) return null;
  const columns: Column<HeatNode>[] = [
    textColumn("Node", 9, (node) => node.name),
    numberColumn("CPUs", 4.5, (node) => node.cpus, amount, true),
    {
      ...numberColumn<HeatNode>("CPU work", 9, (node) => node.work, percent),
      cell: (node) => (
        <span class="sparked">
          <Sparkline strip={node.cpu} kind="cpu" />
          {percent(node.work)}
        </span>
      ),
    },
    {
      ...numberColumn<HeatNode>("Memory peak", 11, (node) => node.peak, bytes, true),
      cell: (node) => (
        <span class="sparked">
          <Sparkline strip={node.memory} kind="memory" />
          {bytes(node.peak)}
        </span>
      ),
    },
    numberColumn("Limit", 6.5, (node) => node.limit, bytes, true),
    textColumn(
      "Status",
      undefined,
      (node) => node.status + (node.problem ? `: ${node.problem}` : ""),
    ),
  ];
  return (
    <Card title="Nodes, the idlest first">
      <Table label="Nodes" rows={rows} columns={columns} />
    </Card>
  );
}

export function Gpus({ gpus }: { gpus: Gpu[] }): JSX.Element | null {
  if (gpus.length === 0) return null;
  const columns: Column<Gpu>[] = [
    textColumn("GPU", 9, (gpu) => `${gpu.node}:${gpu.index ?? 0}`),
    numberColumn("Card used", 7, (gpu) => gpu.efficiency, percent),
    numberColumn("Time busy", 7, (gpu) => gpu.mean_utilization, percent),
    numberColumn("Memory peak", 8.5, (gpu) => gpu.memory_peak_bytes, bytes, true),
    textColumn("Model", undefined, (gpu) => gpu.model, true),
  ];
  return (
    <Card title="GPUs">
      <Table label="GPUs" rows={gpus} columns={columns} />
    </Card>
  );
}

export function Steps({ job }: { job: Summary }): JSX.Element | null {
  if (job.steps.length === 0) return null;
  const columns: Column<Step>[] = [
    textColumn("Step", undefined, (step) => step.name),
    numberColumn("Started", 13, (step) => step.start_time, moment, true),
    numberColumn(
      "Took",
      7.5,
      ({ start_time, end_time }) => start_time && end_time && end_time - start_time,
      duration,
    ),
  ];
  return (
    <Card title="Steps">
      <Table label="Steps" rows={job.steps} columns={columns} />
    </Card>
  );
}

export function Commands({ job }: { job: Summary }): JSX.Element | null {
  if (job.commands.length === 0) return null;
  const columns: Column<Command>[] = [
    textColumn("Command", undefined, (command) => command.name),
    numberColumn("Runs", 5, (command) => command.count, amount, true),
    numberColumn("CPU time", 7.5, (command) => command.cpu_seconds, duration),
    numberColumn("Memory peak", 8.5, (command) => command.memory_peak_bytes, bytes, true),
  ];
  return (
    <Card title="Commands">
      <Table label="Commands" rows={job.commands} columns={columns} />
    </Card>
  );
}

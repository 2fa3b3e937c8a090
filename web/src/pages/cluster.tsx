// The whole cluster at this moment, for support staff.
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { useAnswer } from "../api";
import { amount, clock, count, percent, tenths } from "../format";
import { JobTable, searchFor } from "../parts/job_table";
import { Bar, Card, Search, Switch, Tile } from "../parts/pieces";
import { Answer, Notice, Warnings } from "../parts/states";
import { type Column, numberColumn, Table } from "../parts/table";
import { adjust, Link, type Route, useTitle } from "../route";
import type { BusyNode, Group, Holding, Overview } from "../types";

const workingShare = (held: Holding): number | undefined =>
  held.measured_cpus > 0 ? held.working_cpus / held.measured_cpus : undefined;

function Totals({ data: { total, cluster, rows } }: { data: Overview }): JSX.Element {
  const of = (all?: number): string => (all ? ` of ${amount(all)}` : "");
  return (
    <div class="tiles">
      <Tile title="Running jobs" value={amount(total.jobs)}>
        {amount(total.waiting_jobs)} more waiting
      </Tile>
      <Tile title="CPUs allocated" value={amount(total.cpus) + of(cluster?.cpus)}>
        {!!cluster?.cpus && <Bar share={total.cpus / cluster.cpus} />}
      </Tile>
      <Tile title="Of those, working" value={percent(workingShare(total))}>
        {tenths(total.idle_cores)} idle cores
      </Tile>
      {!!(total.gpu_count || cluster?.gpu_count) && (
        <Tile title="GPUs allocated" value={amount(total.gpu_count) + of(cluster?.gpu_count)}>
          {tenths(total.idle_gpus)} of them are idle
        </Tile>
      )}
      <Tile title="Jobs with warnings" value={amount(rows.filter((row) => row.warnings).length)} />
    </div>
  );
}

const describe = (node: BusyNode): string =>
  `${node.name}: ${count(node.rows.length, "job")}, ${node.working === undefined ? (node.problem ?? "no figures") : `${percent(node.working)} of ${count(node.cpus, "allocated CPU")} working`}`;

/** Each node is a box that is as full as its allocated CPUs are at work. */
function NodeMap({ nodes, chosen }: { nodes: BusyNode[]; chosen?: string }): JSX.Element {
  const [focused, setFocused] = useState(0);
  const [pointed, setPointed] = useState<BusyNode>();
  const move = (event: JSX.TargetedKeyboardEvent<HTMLDivElement>): void => {
    const columns = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    (event.currentTarget.children[focused + step] as HTMLElement | undefined)?.focus();
  };
  const boxes = useMemo(
    () =>
      nodes.map((node, index) => (
        <button
          key={node.name}
          tabIndex={index === Math.min(focused, nodes.length - 1) ? 0 : -1}
          aria-label={describe(node)}
          aria-pressed={node.name === chosen}
          class={node.working === undefined ? "unknown" : ""}
          style={{ "--level": `${100 * (node.working ?? 0)}%` }}
          onFocus={() => {
            setFocused(index);
            setPointed(node);
          }}
          onMouseEnter={() => setPointed(node)}
          onClick={() =>
            adjust({ node: node.name === chosen ? undefined : node.name, by: undefined })
          }
        >
          {nodes.length <= 100 ? (
            <span>
              {node.name}
              <small>{node.working === undefined ? "no answer" : percent(node.working)}</small>
            </span>
          ) : (
            node.working === undefined && "✕"
          )}
        </button>
      )),
    [nodes, chosen, focused],
  );
  const hint =
    "A box is as full as its node's allocated CPUs are at work. Choose one to see its jobs.";
  return (
    <Card title={`${count(nodes.length, "node")} with jobs`}>
      <div
        class={`nodes ${nodes.length <= 100 ? "few" : nodes.length > 2500 ? "many" : ""}`}
        role="group"
        aria-label="Nodes"
        onKeyDown={move}
        onMouseLeave={() => setPointed(undefined)}
      >
        {boxes}
      </div>
      <p class="muted">{pointed ? describe(pointed) : hint}</p>
    </Card>
  );
}

function Groups({ groups, by }: { groups: Group[]; by: string }): JSX.Element {
  const columns: Column<Group>[] = [
    {
      title: "Name",
      key: (group) => group.name,
      cell: ({ name }) => <Link to={{ view: "cluster", [by]: name }}>{name || "(none)"}</Link>,
    },
    numberColumn("Jobs", 5, (group) => group.jobs, amount),
    numberColumn("With warnings", 9, (group) => group.warned_jobs, amount, true),
    numberColumn("CPUs", 6, (group) => group.cpus, amount, true),
    numberColumn("Idle cores", 7, (group) => group.idle_cores, tenths),
    numberColumn("GPUs", 5, (group) => group.gpu_count, amount, true),
    numberColumn("Idle GPUs", 7, (group) => group.idle_gpus, tenths, true),
    {
      ...numberColumn("Working", 14, workingShare, percent, true),
      cell: (group) => (
        <span class="sparked">
          <Bar share={workingShare(group) ?? 0} />
          {percent(workingShare(group))}
        </span>
      ),
    },
  ];
  return <Table label="Groups of jobs" rows={groups} columns={columns} />;
}

const NARROWINGS = ["node", "user", "account", "queue"] as const;

function ClusterView({ data, route }: { data: Overview; route: Route }): JSX.Element {
  const rows = useMemo(() => {
    const onNode = new Set(data.nodes?.find((node) => node.name === route.node)?.rows);
    const fits = (wanted?: string, value = ""): boolean => wanted === undefined || wanted === value;
    return data.rows
      .filter(
        (row, index) =>
          (route.node === undefined || onNode.has(index)) &&
          fits(route.user, row.user) &&
          fits(route.account, row.account) &&
          fits(route.queue, row.queue),
      )
      .filter(searchFor(route.q));
  }, [data, route]);
  const groups = data.groups?.[route.by ?? ""];
  const narrowings = NARROWINGS.filter((key) => route[key] !== undefined);
  const tools = (
    <>
      {!groups &&
        narrowings.map((key) => (
          <button key={key} onClick={() => adjust({ [key]: undefined })}>
            Only {key} {route[key]} ✕
          </button>
        ))}
      {!groups && <Search route={route} />}
      <Switch
        label="One row for each"
        value={route.by ?? ""}
        options={[
          ["", "Jobs"],
          ["user", "Users"],
          ["account", "Accounts"],
          ["queue", "Partitions"],
        ]}
        onChange={(by) => adjust({ by: by || undefined })}
      />
    </>
  );
  return (
    <>
      <Warnings warnings={data.warnings} />
      <Totals data={data} />
      {data.rows.length === 0 ? (
        <Notice title="Nothing yet">No job is running.</Notice>
      ) : (
        <>
          <NodeMap nodes={data.nodes ?? []} chosen={route.node} />
          <Card title="The greatest waste first" tools={tools}>
            {groups ? (
              <Groups groups={groups} by={route.by ?? ""} />
            ) : rows.length > 0 ? (
              <JobTable label="Running jobs" rows={rows} withUser isNow />
            ) : (
              <p class="muted">No job matches.</p>
            )}
          </Card>
        </>
      )}
    </>
  );
}

export function ClusterPage({ route }: { route: Route }): JSX.Element {
  useTitle("The cluster now");
  const asked = useAnswer<Overview>("running", { user: "" });
  return (
    <>
      <header class="heading">
        <h1>The cluster now</h1>
        {asked.data && <span class="live">Live at {clock(asked.data.time)}</span>}
      </header>
      <Answer asked={asked}>{(data) => <ClusterView data={data} route={route} />}</Answer>
    </>
  );
}

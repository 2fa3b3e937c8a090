// Where in its code each rank of a job is.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ask, failureOf } from "../api";
import { count, moment, ranges } from "../format";
import { Card } from "../parts/pieces";
import { Loading, Notes } from "../parts/states";
import type { StackGroup, Stacks } from "../types";

interface Taken {
  stacks: Stacks[];
  notes: string[];
}

async function take(id: string): Promise<Taken> {
  try {
    const response = await ask("stacks", { job: id });
    if (response.status === 200) return (await response.json()) as Taken;
    return {
      stacks: [],
      notes: [response.ok ? "The nodes took too long." : (await failureOf(response)).message],
    };
  } catch {
    return { stacks: [], notes: ["The server does not answer."] };
  }
}

function Group({ group }: { group: StackGroup }): JSX.Element {
  const nodes =
    group.node_count > group.nodes.length
      ? count(group.node_count, "node")
      : group.nodes.join(", ");
  return (
    <li>
      <div>
        <strong>
          {group.ranks.length > 0
            ? `Rank${group.ranks.length > 1 ? "s" : ""} ${ranges(group.ranks)}`
            : count(group.count, "thread")}
        </strong>
        <p class="muted">
          {group.name} on {nodes}
        </p>
      </div>
      <ol>
        {group.frames.map((call, index) => (
          <li key={index}>
            <code>{call.function ?? "?"}</code>{" "}
            <span class="muted">
              {call.file ? `${call.file}${call.line ? `:${call.line}` : ""}` : call.module}
            </span>
          </li>
        ))}
        {group.problem && <li class="muted">{group.problem}</li>}
      </ol>
    </li>
  );
}

export function StacksCard({
  id,
  kept,
  canTake,
}: {
  id: string;
  kept: Stacks[];
  canTake: boolean;
}): JSX.Element | null {
  const [taken, setTaken] = useState<Taken>();
  const [isBusy, setIsBusy] = useState(false);
  const shown = canTake && taken ? taken.stacks : kept;
  if (!canTake && shown.length === 0) return null;
  const start = (): void => {
    if (isBusy) return;
    setIsBusy(true);
    void take(id)
      .then(setTaken)
      .finally(() => setIsBusy(false));
  };
  return (
    <Card
      title="Stacks"
      tools={
        canTake && <button onClick={start}>{taken ? "Take them again" : "Take stacks"}</button>
      }
    >
      {isBusy && <Loading />}
      {!isBusy && !taken && shown.length === 0 && (
        <p class="muted">
          Stacks show where in its code each rank is. Taking them does not stop the job.
        </p>
      )}
      <Notes notes={taken?.notes ?? []} />
      {shown.map((stacks) => (
        <div key={stacks.time}>
          <p class="muted">
            {stacks.was_kept ? "The nodes kept these at" : "Taken at"} {moment(stacks.time)}. The
            innermost call comes first.
          </p>
          <ul class="stacks">
            {stacks.groups.map((group, index) => (
              <Group key={index} group={group} />
            ))}
          </ul>
        </div>
      ))}
    </Card>
  );
}

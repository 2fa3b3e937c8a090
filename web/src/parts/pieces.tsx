// Small pieces that several pages use.
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { level } from "../format";
import { adjust, type Route } from "../route";
import type { Advice, Site } from "../types";

export function Card(props: {
  title: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.tools && <div class="tools">{props.tools}</div>}
      </header>
      {props.children}
    </section>
  );
}

export function Tile(props: {
  title: string;
  value: string;
  children?: ComponentChildren;
}): JSX.Element {
  return (
    <div class="card tile">
      <h2>{props.title}</h2>
      <strong>{props.value}</strong>
      <div>{props.children}</div>
    </div>
  );
}

/** Of a bar that is `share` full, the part `hatched` is waiting or idle. */
export function Bar({ share, hatched = 0 }: { share: number; hatched?: number }): JSX.Element {
  const width = 100 * Math.min(share, 1);
  return (
    <span class="bar" aria-hidden="true">
      <i style={{ width: `${width * (1 - hatched)}%` }} />
      <i class="hatched" style={{ width: `${width * hatched}%` }} />
    </span>
  );
}

export function Sparkline({
  strip,
  kind,
}: {
  strip?: string;
  kind: "cpu" | "memory";
}): JSX.Element | null {
  if (!strip) return null;
  const steps = [...strip].map((_, index) => `V${25 - 25 * (level(strip, index) ?? 0)}h1`);
  return (
    <svg
      class={`spark ${kind}`}
      viewBox={`0 0 ${strip.length} 25`}
      preserveAspectRatio="none"
      aria-hidden="true"
    >
      <path d={`M0 25${steps.join("")}V25z`} />
    </svg>
  );
}

export const GRADES = [..."ABCDEFG"];

export function Grade({ grade }: { grade?: string }): JSX.Element {
  return grade ? <span class={`grade grade-${grade}`}>{grade}</span> : <span class="muted">–</span>;
}

/** The grade, drawn like the energy label of a household appliance. */
export function EnergyLabel({ grade }: { grade: string }): JSX.Element {
  return (
    <svg class="label" viewBox="0 0 190 168" role="img" aria-label={`Grade ${grade}`}>
      {GRADES.map((letter, index) => (
        <g key={letter} transform={`translate(0 ${24 * index})`} class={`grade-${letter}`}>
          <path d={`M0 1h${42 + 13 * index}l10 10.5-10 10.5H0z`} />
          <text x="7" y="16.5">
            {letter}
          </text>
          {letter === grade && (
            <g class="pointer">
              <path d="M190 -1h-38l-12 12.5 12 12.5h38z" />
              <text x="163" y="18.5">
                {letter}
              </text>
            </g>
          )}
        </g>
      ))}
    </svg>
  );
}

const GOOD_STATES: Record<string, string> = { running: "▶", completing: "▶", completed: "✓" };
const PLAIN_STATES: Record<string, string> = {
  pending: "…",
  suspended: "‖",
  cancelled: "–",
  requeued: "↻",
  ended: "·",
  unknown: "?",
};
export const hasFailed = (state: string): boolean =>
  !(state in GOOD_STATES || state in PLAIN_STATES);

export function State({ state, text }: { state: string; text?: string }): JSX.Element {
  const kind = hasFailed(state)
    ? "bad"
    : state === "completed"
      ? "good"
      : state in GOOD_STATES
        ? "active"
        : "";
  return (
    <span class={`state ${kind}`}>
      <span aria-hidden="true">{GOOD_STATES[state] ?? PLAIN_STATES[state] ?? "✕"}</span>{" "}
      {text ?? state.replaceAll("_", " ")}
    </span>
  );
}

export function Lines({ lines }: { lines: string[] }): JSX.Element | null {
  const [outcome, setOutcome] = useState<string>();
  if (lines.length === 0) return null;
  const copy = async (block: Element | null): Promise<void> => {
    try {
      await navigator.clipboard.writeText(`${lines.join("\n")}\n`);
      setOutcome("Copied");
    } catch {
      // A page that came over plain HTTP has no clipboard.
      if (block) getSelection()?.selectAllChildren(block);
      setOutcome("Press Ctrl-C");
    }
    setTimeout(() => setOutcome(undefined), 3000);
  };
  return (
    <div class="lines">
      <pre>{lines.join("\n")}</pre>
      <button
        aria-live="polite"
        onClick={(event) => void copy(event.currentTarget.previousElementSibling)}
      >
        {outcome ?? "Copy"}
      </button>
    </div>
  );
}

export function AdviceText(props: { advice: Advice; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="piece">
      <div>
        {props.children}
        <p>{props.advice.text}</p>
      </div>
      <Lines lines={props.advice.directives} />
    </div>
  );
}

export function Choice(props: {
  label: string;
  value: string;
  options: [string, string][];
  onChange: (value: string) => void;
}): JSX.Element {
  const isListed = props.options.some(([value]) => value === props.value);
  return (
    <label class="field">
      {props.label}
      <select value={props.value} onChange={(event) => props.onChange(event.currentTarget.value)}>
        {!isListed && <option value={props.value}>{props.value}</option>}
        {props.options.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Switch(props: {
  label: string;
  value: string;
  options: [string, string][];
  onChange: (value: string) => void;
}): JSX.Element {
  return (
    <div class="switch" role="group" aria-label={props.label}>
      {props.options.map(([value, text]) => (
        <button
          key={value}
          aria-pressed={value === props.value}
          onClick={() => props.onChange(value)}
        >
          {text}
        </button>
      ))}
    </div>
  );
}

export function Search({ route }: { route: Route }): JSX.Element {
  return (
    <label class="field wide">
      Search
      <input
        type="search"
        placeholder="Id, name, user or warning"
        value={route.q ?? ""}
        onInput={(event) => adjust({ q: event.currentTarget.value || undefined })}
      />
    </label>
  );
}

export interface Scope {
  user: string;
  since: string;
  until?: string;
}

/** Whose jobs a page is about, and from when. An empty user is everybody, and an empty time any. */
export function scopeOf(site: Site, route: Route, user: string): Scope {
  const hasFiles = site.source === "files";
  return {
    user: route.user ?? (hasFiles ? "" : user),
    since: route.since ?? (hasFiles ? "" : "30d"),
    until: route.until,
  };
}

export function ScopeFields({ site, scope }: { site: Site; scope: Scope }): JSX.Element {
  const periods: [string, string][] = [
    ["1d", "Last day"],
    ["7d", "Last week"],
    ["30d", "Last 30 days"],
    ["90d", "Last 90 days"],
    ["365d", "Last year"],
    ["", "All time"],
  ];
  return (
    <>
      <Choice
        label="Period"
        value={scope.since}
        options={periods}
        onChange={(since) => adjust({ since, until: undefined })}
      />
      {site.sees_all && (
        <label class="field">
          User
          <input
            key={scope.user}
            defaultValue={scope.user}
            placeholder="Everybody"
            size={12}
            onChange={(event) => adjust({ user: event.currentTarget.value.trim() })}
          />
        </label>
      )}
    </>
  );
}

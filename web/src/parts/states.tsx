// What a page shows while it has nothing else, and its warnings.
import type { ComponentChildren, JSX } from "preact";
import { type Asked, type Failure, isPassing } from "../api";
import type { Warning } from "../types";

export function Notice(props: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <section class="card notice" role="status">
      <h2>{props.title}</h2>
      <p>{props.children}</p>
    </section>
  );
}

export function Banner(props: { isSevere?: boolean; children: ComponentChildren }): JSX.Element {
  return (
    <p class={props.isSevere ? "banner severe" : "banner"}>
      <span role="img" aria-label={props.isSevere ? "Severe" : "Note"}>
        {props.isSevere ? "✕" : "!"}
      </span>
      <span>{props.children}</span>
    </p>
  );
}

export function Notes({ notes }: { notes: string[] }): JSX.Element {
  return (
    <>
      {notes.map((note) => (
        <Banner key={note}>{note}</Banner>
      ))}
    </>
  );
}

export function Warnings({ warnings }: { warnings: Warning[] }): JSX.Element {
  return (
    <>
      {warnings.map((each, index) => (
        <Banner key={index} isSevere={each.is_severe}>
          <strong>{each.text}.</strong> {each.explanation}
        </Banner>
      ))}
    </>
  );
}

const TITLES: Record<number, string> = {
  0: "The connection is lost",
  400: "That cannot be shown",
  403: "Not allowed",
  404: "Not found",
  409: "Nothing to show",
  429: "Too many pages",
  501: "No archive",
};

export function FailureNotice({ failure }: { failure: Failure }): JSX.Element {
  return (
    <Notice title={TITLES[failure.status] ?? "No answer"}>
      {failure.message} {isPassing(failure) && "This page keeps trying."}
    </Notice>
  );
}

export function Loading(): JSX.Element {
  return (
    <p class="loading" role="status">
      Loading…
    </p>
  );
}

export function Stale({ failure }: { failure?: Failure }): JSX.Element | null {
  if (!failure) return null;
  return (
    <div role="alert" class="sticky">
      <Banner isSevere>
        <strong>{TITLES[failure.status] ?? "No answer"}.</strong> {failure.message} The figures
        below are old. This page keeps trying.
      </Banner>
    </div>
  );
}

/** Shows an answer with `children`, or else why there is none. */
export function Answer<T>({
  asked,
  children,
}: {
  asked: Asked<T>;
  children: (data: T) => JSX.Element;
}): JSX.Element {
  if (asked.data === undefined)
    return asked.failure ? <FailureNotice failure={asked.failure} /> : <Loading />;
  return (
    <>
      <Stale failure={asked.failure} />
      {children(asked.data)}
    </>
  );
}

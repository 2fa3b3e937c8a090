// Asks the server, and keeps asking while the answer can change and the tab is visible.
import { useEffect, useState } from "preact/hooks";
import { queryOf, type Route } from "./route";

export interface Failure {
  /** The HTTP status, or 0 if jobtop's server was not reached. */
  status: number;
  message: string;
}

/** After a passing failure, `data` is the last answer. */
export interface Asked<T> {
  data?: T;
  failure?: Failure;
}

export const isPassing = (failure: Failure): boolean => [0, 429, 503].includes(failure.status);

export const ask = (view: string, question: Route, signal?: AbortSignal): Promise<Response> =>
  fetch(`api/${view}${queryOf(question)}`, { headers: { "Jobtop-Page": "1" }, signal });

export async function failureOf(response: Response): Promise<Failure> {
  if (!response.headers.has("Jobtop-Failure"))
    return { status: 0, message: `A proxy answered with status ${response.status}.` };
  const text = (await response.text()).trim();
  return { status: response.status, message: `${text.charAt(0).toUpperCase()}${text.slice(1)}.` };
}

/** Returns true once there will be no further answer, and false if it was aborted before that. */
async function follow<T>(
  view: string,
  question: Route,
  signal: AbortSignal,
  show: (asked: Asked<T>) => void,
): Promise<boolean> {
  let known: string | undefined;
  let failures = 0;
  while (!signal.aborted) {
    let failure: Failure = { status: 0, message: "The server does not answer." };
    try {
      const response = await ask(view, { ...question, known }, signal);
      if (response.status === 204) {
        // If the server's clock was set back, no later version would come for a long time.
        known = undefined;
        continue;
      }
      if (response.ok) {
        const text = await response.text();
        performance.mark("data-arrived");
        show({ data: JSON.parse(text) as T });
        known = response.headers.get("Jobtop-Version") ?? undefined;
        if (known === undefined) return true;
        failures = 0;
        continue;
      }
      failure = await failureOf(response);
    } catch {
      if (signal.aborted) break;
    }
    // One failure in passing is not worth a banner.
    if (!isPassing(failure) || ++failures > 1) show({ failure });
    if (!isPassing(failure)) return true;
    known = undefined;
    // The server may have asked the scheduler, so it gets a longer rest than a broken connection.
    const longest = failure.status === 0 ? 8 : 60;
    await new Promise((resume) =>
      setTimeout(resume, 1000 * Math.min(2 ** (failures - 1), longest)),
    );
  }
  return false;
}

/** Without a `view`, nothing is asked. */
export function useAnswer<T>(view: string | undefined, question: Route): Asked<T> {
  const key = JSON.stringify([view, question]);
  const [state, setState] = useState<Asked<T> & { key: string }>({ key });
  useEffect(() => {
    const [asked, parameters] = JSON.parse(key) as [string | null, Route];
    if (asked === null) return;
    let stop = new AbortController();
    let isDone = false;
    const show = ({ data, failure }: Asked<T>): void =>
      setState((old) => ({
        key,
        failure,
        data: failure && isPassing(failure) && old.key === key ? old.data : data,
      }));
    const restart = (): void => {
      stop.abort();
      stop = new AbortController();
      if (document.hidden || isDone) return;
      void follow(asked, parameters, stop.signal, show).then((ended) => (isDone ||= ended));
    };
    restart();
    document.addEventListener("visibilitychange", restart);
    return () => {
      document.removeEventListener("visibilitychange", restart);
      stop.abort();
    };
  }, [key]);
  return state.key === key ? state : {};
}

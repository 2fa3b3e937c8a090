// Every view has its own address, which differs from the others only in its query. So the pages
// work under any path, and in a saved file.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

export type Route = Record<string, string | undefined>;

export function queryOf(route: Route): string {
  const pairs = Object.entries(route).filter(
    (pair): pair is [string, string] => pair[1] !== undefined,
  );
  return `?${new URLSearchParams(pairs).toString()}`;
}

const currentRoute = (): Route => Object.fromEntries(new URLSearchParams(location.search));

export function go(route: Route): void {
  history.pushState(null, "", queryOf(route));
  dispatchEvent(new PopStateEvent("popstate"));
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

/** Changes a filter of the present view, without a new entry in the browser's history. */
export function adjust(change: Route): void {
  history.replaceState(null, "", queryOf({ ...currentRoute(), ...change }));
  dispatchEvent(new PopStateEvent("popstate"));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = (): void => setRoute(currentRoute());
    addEventListener("popstate", update);
    return () => removeEventListener("popstate", update);
  }, []);
  return route;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · jobtop`;
  }, [title]);
}

export function Link(props: {
  to: Route;
  current?: boolean;
  children: ComponentChildren;
}): JSX.Element {
  const follow = (event: MouseEvent): void => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(props.to);
  };
  return (
    <a href={queryOf(props.to)} aria-current={props.current ? "page" : undefined} onClick={follow}>
      {props.children}
    </a>
  );
}

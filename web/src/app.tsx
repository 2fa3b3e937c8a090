// The frame around every page, and the choice of the page.
import type { JSX } from "preact";
import { TIME_ZONE } from "./format";
import { ClusterPage } from "./pages/cluster";
import { JobView } from "./pages/job";
import { JobLoader } from "./pages/job_loader";
import { JobsPage } from "./pages/jobs";
import { ReportsPage, ReportView } from "./pages/reports";
import { RunsView } from "./pages/runs";
import { UsagePage } from "./pages/usage";
import { Notice } from "./parts/states";
import { go, Link, type Route, useRoute } from "./route";
import type { JobPage, Report, RunsPage, Site } from "./types";

/** A server describes its site. A saved file holds one page. */
export type FirstData = Site | JobPage | RunsPage | Report;

function tabsOf(site: Site): [string, string][] {
  if (site.source === "command") return [];
  if (site.source === "files")
    return [
      ["reports", "Reports"],
      ["jobs", "Jobs"],
      ["usage", "Usage"],
    ];
  const staff: [string, string][] = [
    ["cluster", "Cluster now"],
    ["reports", "Reports"],
  ];
  return [["jobs", "My jobs"], ["usage", "My usage"], ...(site.sees_all ? staff : [])];
}

function SitePage({ site, route, view }: { site: Site; route: Route; view?: string }): JSX.Element {
  if (site.source === "command") return <JobLoader id="run" />;
  if (route.job !== undefined)
    return <JobLoader key={route.job} id={route.job} until={route.until} />;
  if (view === "jobs") return <JobsPage site={site} route={route} />;
  if (view === "usage") return <UsagePage site={site} route={route} />;
  if (view === "reports") return <ReportsPage site={site} route={route} />;
  if (view === "cluster") return <ClusterPage route={route} />;
  return <Notice title="Not found">There is no such page.</Notice>;
}

function SavedPage({ data, route }: { data: Exclude<FirstData, Site>; route: Route }): JSX.Element {
  if (data.view === "report")
    return (
      <>
        <h1>Usage</h1>
        <ReportView report={data} />
      </>
    );
  if (data.view === "job") return <JobView page={data} />;
  const detail = data.details.find((each) => each.job.job_id === route.job);
  return detail ? (
    <>
      <p>
        <Link to={{}}>← All jobs</Link>
      </p>
      <JobView page={detail} />
    </>
  ) : (
    <RunsView page={data} isSaved />
  );
}

function JobFinder(): JSX.Element {
  const open = (event: JSX.TargetedKeyboardEvent<HTMLInputElement>): void => {
    const id = event.currentTarget.value.trim();
    if (event.key !== "Enter" || id === "") return;
    event.currentTarget.value = "";
    go({ job: id });
  };
  return (
    <input
      class="finder"
      type="search"
      aria-label="Go to a job by its id"
      placeholder="Go to job id"
      enterkeyhint="go"
      onKeyDown={open}
    />
  );
}

export function App({ data }: { data: FirstData }): JSX.Element {
  const route = useRoute();
  const tabs = data.view === "site" ? tabsOf(data) : [];
  const view = route.job === undefined ? (route.view ?? tabs[0]?.[0]) : undefined;
  return (
    <>
      <header class="top">
        <span class="brand">
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <path d="M0 1h7l2 2-2 2H0z" fill="#00a651" />
            <path d="M0 6h10l2 2-2 2H0z" fill="#f5c400" />
            <path d="M0 11h13l2 2-2 2H0z" fill="#e5392f" />
          </svg>
          jobtop {data.view === "site" && <small>{data.title}</small>}
        </span>
        {tabs.length > 0 && (
          <>
            <nav aria-label="Pages">
              {tabs.map(([name, title]) => (
                <Link key={name} to={{ view: name }} current={name === view}>
                  {title}
                </Link>
              ))}
            </nav>
            <JobFinder />
          </>
        )}
      </header>
      <main tabIndex={-1}>
        {data.view === "site" ? (
          <SitePage site={data} route={route} view={view} />
        ) : (
          <SavedPage data={data} route={route} />
        )}
      </main>
      <footer>
        {data.view === "site" && data.source === "cluster" && `You are ${data.user}. `}Times are in{" "}
        {TIME_ZONE}.
      </footer>
    </>
  );
}

// The data that views/pages makes. Times are seconds since the Unix epoch. A strip has one letter
// for each stretch of time, from A for nothing to Z for all, with a dash for unknown.

export interface Site {
  view: "site";
  source: "cluster" | "files" | "command";
  title: string;
  user: string;
  sees_all: boolean;
}

export interface JobRow {
  id: string;
  name: string;
  user: string;
  state: string;
  queue?: string;
  account?: string;
  grade?: string;
  reason?: string;
  start?: number;
  wall?: number;
  cpus?: number;
  gpus?: number;
  work?: number;
  peak?: number;
  limit?: number;
  cpu?: string;
  memory?: string;
  idle_cores?: number;
  idle_gpus?: number;
  warnings?: string[];
}

export interface Warning {
  text: string;
  explanation: string;
  is_severe: boolean;
}
export interface Advice {
  text: string;
  directives: string[];
}

export interface Point {
  start_time: number;
  seconds: number;
  cpus_busy?: number;
  cpus_waiting?: number;
  memory_peak_bytes?: number;
  read_bytes_per_second?: number;
  write_bytes_per_second?: number;
  gpus_busy?: number;
  watts?: number;
  network_bytes_per_second?: number;
  lustre_bytes_per_second?: number;
}

export interface Phase {
  start_time: number;
  end_time: number;
  idle?: boolean;
  cpu_command?: string;
}
export interface Step {
  name: string;
  start_time?: number;
  end_time?: number;
}
export interface Command {
  name: string;
  count?: number;
  cpu_seconds: number;
  memory_peak_bytes?: number;
}
export interface Gpu {
  node: string;
  index?: number;
  model?: string;
  efficiency?: number;
  mean_utilization?: number;
  memory_peak_bytes?: number;
}

// The keys that docs/json.md describes, as far as the pages use them.
export interface Job {
  job_id: string;
  state: string;
  name?: string;
  user?: string;
  scheduler?: string;
  queue?: string;
  account?: string;
  node_list?: string;
  reason?: string;
  output_path?: string;
  error_path?: string;
  restarts?: number;
  submit_time?: number;
  start_time?: number;
  end_time?: number;
  time_limit_seconds?: number;
  cpus?: number;
  gpu_count?: number;
  cpu_seconds?: number;
  memory_limit_bytes?: number;
}

export interface Summary extends Job {
  outcome: string;
  grade?: string;
  grade_reason?: string;
  whereabouts?: string;
  timeline: Point[];
  phases?: Phase[];
  steps: Step[];
  commands: Command[];
  gpus?: Gpu[];
}

export interface Figure {
  label: string;
  text: string;
  share?: number;
  waiting: number;
  table?: string;
}
export interface Mark {
  time: number;
  text: string;
  is_kill: boolean;
}

export interface HeatNode {
  name: string;
  status: string;
  problem?: string;
  work?: number;
  cpus?: number;
  peak?: number;
  limit?: number;
  cpu: string;
  memory: string;
  gpu?: string;
}
export interface Heat {
  start: number;
  end: number;
  columns: number;
  nodes: HeatNode[];
}

export interface Use {
  cpu_percent?: number;
  waiting_percent?: number;
  rss_bytes?: number;
  cpu_seconds?: number;
  read_bytes_per_second?: number;
  write_bytes_per_second?: number;
}
export interface Process extends Use {
  node: string;
  pid: number;
  rank?: number;
  step?: string;
  state?: string;
  command: string;
}
export interface Fold extends Use {
  count: number;
  node_count: number;
  nodes?: string;
  members: Process[];
}

export interface Call {
  function?: string;
  module?: string;
  file?: string;
  line?: number;
}
export interface StackGroup {
  count: number;
  ranks: number[];
  name?: string;
  nodes: string[];
  node_count: number;
  problem?: string;
  frames: Call[];
}
export interface Stacks {
  time: number;
  was_kept: boolean;
  groups: StackGroup[];
}

export interface JobPage {
  view: "job";
  job: Summary;
  has_ended: boolean;
  verdict?: string;
  cause?: string;
  last_activity?: string;
  praise?: string;
  help_url?: string;
  notes: string[];
  figures: Figure[];
  advice: Advice[];
  marks: Mark[];
  heat: Heat;
  stacks: Stacks[];
  live?: { time: number; warnings: Warning[]; folds: Fold[] };
}

export interface PendingPage {
  view: "pending";
  job: Job;
}

export type Measure = "wall" | "peak" | "work";
export interface Spread {
  median: number;
  outlier_count: number;
  outliers: { id: string; value: number }[];
}

export interface RunsPage {
  view: "runs";
  id: string;
  waiting: number;
  notes: string[];
  rows: JobRow[];
  details: JobPage[];
  spreads: Partial<Record<Measure, Spread>>;
  recommendation?: Advice;
  comparison?: { text: string; differences: { text: string }[] };
  failed: {
    array_id: string;
    directives: string[];
    endings?: { text: string; tasks: (number | string)[] }[];
  }[];
}

export interface Holding {
  jobs: number;
  cpus: number;
  measured_cpus: number;
  working_cpus: number;
  gpu_count: number;
  idle_cores?: number;
  idle_gpus?: number;
}
export interface Group extends Holding {
  name: string;
  warned_jobs: number;
}
export interface BusyNode {
  name: string;
  cpus: number;
  rows: number[];
  working?: number;
  problem?: string;
}

export interface Overview {
  time: number;
  cluster?: { cpus: number; gpu_count: number };
  total: Holding & { waiting_jobs: number };
  warnings: Warning[];
  rows: JobRow[];
  nodes?: BusyNode[];
  groups?: Record<string, Group[]>;
}

export interface Finished {
  is_whole: boolean;
  notes: string[];
  rows: JobRow[];
}

export interface Savings {
  jobs: number;
  notes: string[];
  grades: Record<string, number>;
  over_time?: { start: number; seconds: number; used: number[]; idle: number[] };
  savings: {
    name: string;
    user: string;
    jobs: number;
    core_seconds: number;
    worst_job_id: string;
    advice: Advice;
  }[];
}

export interface Sums {
  jobs: number;
  cpu_seconds?: number;
  core_seconds?: number;
  idle_core_seconds?: number;
  cpu_efficiency?: number;
  unused_memory_byte_seconds?: number;
  gpu_seconds?: number;
  idle_gpu_seconds?: number;
  average_wait_seconds?: number;
  energy_joules?: number;
  impossible_runs: number;
  commonest_fault?: string;
}
export interface UsageRow extends Sums {
  name: string;
}
export interface UsageJob {
  job_id: string;
  user: string;
  queue?: string;
  state: string;
  end_time?: number;
  cpus?: number;
  wall_seconds?: number;
  cpu_seconds?: number;
  cpu_efficiency?: number;
  memory_peak_bytes?: number;
  memory_limit_bytes?: number;
  gpu_seconds?: number;
  impossible?: boolean;
}

export interface Report {
  view: "report";
  heading: string;
  warnings: string[];
  notes: string[];
  faults: Record<string, string>;
  usage: { by: string; total: Sums; rows: UsageRow[]; jobs?: UsageJob[] };
}

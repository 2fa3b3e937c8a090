// Figures as text. An unknown figure is a dash, and never 0.

type Maybe = number | null | undefined;
export type Format = (value: Maybe) => string;

const ifKnown =
  (format: (value: number) => string): Format =>
  (value) =>
    value === undefined || value === null ? "–" : format(value);

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const BRIEF = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export const amount = ifKnown((value) =>
  value > 0 && value < 0.001
    ? "<0.001"
    : (value >= 100 ? WHOLE : value >= 1 ? BRIEF : SMALL).format(value),
);
export const tenths = ifKnown((value) => (value >= 100 ? WHOLE.format(value) : value.toFixed(1)));
export const percent = ifKnown((share) => `${WHOLE.format(100 * share)}%`);
export const hours = ifKnown((seconds) => amount(seconds / 3600));

export const bytes = ifKnown((value) => {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 5);
  const scaled = value / 1024 ** power;
  return `${(power === 0 || scaled >= 100 ? WHOLE : BRIEF).format(scaled)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
});
export const rate = ifKnown((value) => `${bytes(value)}/s`);

export const duration = ifKnown((seconds) => {
  if (seconds > 0 && seconds < 0.01) return "<0.01 s";
  if (seconds < 10) return `${SMALL.format(seconds)} s`;
  const whole = Math.round(seconds);
  const two = (size: number, unit: string, smaller: number, smallerUnit: string): string => {
    const rest = Math.floor((whole % size) / smaller);
    return `${WHOLE.format(Math.floor(whole / size))} ${unit}${rest > 0 ? ` ${rest} ${smallerUnit}` : ""}`;
  };
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return two(60, "min", 1, "s");
  return whole < 86400 ? two(3600, "h", 60, "min") : two(86400, "d", 3600, "h");
});

export function count(number: number, noun: string): string {
  return `${WHOLE.format(number)} ${noun}${number === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

/** Writes 1, 2, 3 and 7 as "1-3, 7". */
export function ranges(numbers: number[]): string {
  const runs: [number, number][] = [];
  for (const number of [...numbers].sort((a, b) => a - b)) {
    const last = runs[runs.length - 1];
    if (last && number <= last[1] + 1) last[1] = number;
    else runs.push([number, number]);
  }
  const shown = runs.slice(0, 20).map(([from, to]) => (from === to ? `${from}` : `${from}-${to}`));
  return shown.join(", ") + (runs.length > 20 ? " and more" : "");
}

/** The server's zone, in which jobtop's sentences give their times, or else the browser's. */
export const TIME_ZONE = ((): string => {
  try {
    const timeZone = document.documentElement.dataset.timeZone || "UTC";
    return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch {
    return new Intl.DateTimeFormat("en").resolvedOptions().timeZone;
  }
})();

// Swedish writes dates as ISO 8601 does.
const MOMENT = new Intl.DateTimeFormat("sv", {
  timeZone: TIME_ZONE,
  dateStyle: "short",
  timeStyle: "medium",
});
export const moment = ifKnown((time) => (Math.abs(time) < 1e12 ? MOMENT.format(1000 * time) : "–"));
export const minute = ifKnown((time) => moment(time).slice(0, 16));
export const clock = ifKnown((time) => moment(time).slice(11));

/** The share that one letter of a strip stands for. */
export function level(strip: string, index: number): number | undefined {
  const step = strip.charCodeAt(index) - 65;
  return step >= 0 ? step / 25 : undefined;
}

const UNITS = [
  [86_400_000, "d"],
  [3_600_000, "h"],
  [60_000, "m"],
] as const;

/** A rough span, in its largest unit: "4m". */
export function age(ms: number): string {
  const [size, unit] = UNITS.find(([size]) => ms >= size) ?? [1000, "s"];
  return `${Math.max(0, Math.floor(ms / size))}${unit}`;
}

/** A measured span: "120 ms", "3.4 s", "2m 05s". */
export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  const [large, small, units] = ms < 3_600_000 ? [60_000, 1000, "ms"] : [3_600_000, 60_000, "hm"];
  const rest = String(Math.floor((ms % large) / small)).padStart(2, "0");
  return `${Math.floor(ms / large)}${units[0]} ${rest}${units[1]}`;
}

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const timeOfDay = (at: number) => TIME.format(at);
export const moment = (at: number) => MOMENT.format(at);

export const count = (n: number, noun: string) =>
  `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const times = (n: number) => ["once", "twice"][n - 1] ?? `${n} times`;

const DOLLARS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const dollars = (usd: number) => (usd > 0 && usd < 0.005 ? "<$0.01" : DOLLARS.format(usd));

/** A large number in few characters: "1.25M". */
export const compact = (n: number) => COMPACT.format(n);

/** Whether every word of the query is somewhere in the texts. */
export function matches(query: string, ...texts: (string | null | undefined)[]): boolean {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const all = words.length ? texts.join(" ").toLowerCase() : "";
  return words.every((word) => all.includes(word));
}

/** The name of a base. That of a detached HEAD is a commit's hash, which is shortened. */
export const baseName = (base: string) =>
  /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(base) ? base.slice(0, 8) : base;

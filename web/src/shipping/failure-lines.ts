// Picks the lines of a test run's output that say what failed.

const MAX_LINES = 6;
const MAX_LINE_CHARS = 240;

// The first pattern matches how test runners name a failed test or assertion. The second matches
// errors in general, which passing tests may print too.
const PATTERNS = [
  /^\s*(FAIL(ED)?\b|--- FAIL|ERROR(:| \S+\.py)|not ok\b|[✕✖✗×●] |E {2,}\S)|\bFAILED$|AssertionError|panicked at/,
  /\b\w*(Error|Exception):|\berror(\[\w+\]| TS\d+)?:|^panic:/,
];

// ESLint marks its summary with a cross even if it has only warnings.
const HARMLESS = /^\s*✖ \d+ problems? \(0 errors,/;

/** Return the first lines that report a failure, or the last lines if none is recognised. */
export function failureLines(output: string): string[] {
  const lines = output
    .split("\n")
    .map((line) => line.trimEnd())
    .filter(Boolean)
    .map((line) => (line.length > MAX_LINE_CHARS ? `${line.slice(0, MAX_LINE_CHARS)}…` : line));
  for (const pattern of PATTERNS) {
    const found = lines.filter((line) => pattern.test(line) && !HARMLESS.test(line));
    if (found.length > 0) return [...new Set(found)].slice(0, MAX_LINES);
  }
  return lines.slice(-MAX_LINES);
}

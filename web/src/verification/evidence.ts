// How a verdict and a change are labelled, and which work is the best supported.
import {
  BadgeCheck,
  CircleDashed,
  CircleHelp,
  CirclePause,
  FlaskConical,
  History,
  TriangleAlert,
} from "lucide-preact";
import type { ChangeSummary, Session, Verification } from "../api/types";
import type { Appearance } from "../shipping/marks";

type Verdict = NonNullable<Verification["verdict"]>;

const VERDICTS: Record<Verdict, Appearance> = {
  proven: { label: "Proven", tone: "done", Icon: BadgeCheck },
  unproven: { label: "Not proven", tone: "idle", Icon: CircleHelp },
  "changes-tests": { label: "Changes what tests expect", tone: "blocked", Icon: TriangleAlert },
  failing: { label: "Tests fail", tone: "failed", Icon: TriangleAlert },
  "base-failing": { label: "Base fails", tone: "blocked", Icon: TriangleAlert },
};

const UNDER_WAY: Partial<Record<Verification["state"], Appearance>> = {
  queued: { label: "Queued to verify", tone: "idle", Icon: CircleDashed },
  running: { label: "Verifying", tone: "running", Icon: FlaskConical },
  waiting: { label: "Needs your consent", tone: "blocked", Icon: CirclePause },
};

export const isUnderWay = (verification: Verification | null) =>
  Boolean(verification && UNDER_WAY[verification.state]);

export const hasCurrentVerdict = (verification: Verification | null) =>
  Boolean(verification?.current && verification.verdict);

/** An outdated verdict has neither the colour nor the icon of a current one. */
export function verdictAppearance(verification: Verification | null): Appearance {
  const { state = "cancelled", verdict, current } = verification ?? {};
  if (verdict && current) return VERDICTS[verdict];
  if (verdict) {
    const label = `Out of date: ${verdict === "proven" ? "was proven" : VERDICTS[verdict].label.toLowerCase()}`;
    return { label, tone: "idle", Icon: History };
  }
  if (state === "error" && current)
    return { label: "No verdict", tone: "blocked", Icon: TriangleAlert };
  return UNDER_WAY[state] ?? { label: "Not verified", tone: "idle", Icon: CircleDashed };
}

/** The kinds of file that deserve a closer look. `short` marks one file, and `label` a change. */
const FILE_KINDS = [
  { key: "changedTestFiles", label: "Edits tests", short: "Test", tone: "blocked" },
  { key: "newTestFiles", label: "Adds tests", short: "Test", tone: "idle" },
  { key: "ciFiles", label: "Changes CI", short: "CI", tone: "blocked" },
  { key: "dependencyFiles", label: "Changes dependencies", short: "Deps", tone: "blocked" },
] as const;

export const fileKindsIn = (summary: ChangeSummary | null) =>
  FILE_KINDS.map((kind) => ({ ...kind, files: summary?.[kind.key] ?? [] })).filter(
    ({ files }) => files.length > 0,
  );

/** A failure still counts against the work when the base moves, but not once the work changes. */
function verdictRank({ verification, attemptRank }: Session) {
  // An attempt's own tests prove little once those of the others have put it behind.
  if (attemptRank && attemptRank > 1 && verification?.verdict !== "failing") return 3;
  if (verification?.verdict === "proven") return verification.current ? 0 : 1;
  if (verification?.outdatedBy === "work") return 2;
  return verification?.verdict === "failing"
    ? 4
    : verification?.verdict === "changes-tests"
      ? 3
      : 2;
}

function reviewRank({ review }: Session) {
  const state = review?.current && review.state;
  return state === "approved" ? 0 : state === "changes" ? 2 : 1;
}

const sizeOf = ({ changeSummary: summary }: Session) =>
  summary ? summary.additions + summary.deletions : Number.MAX_SAFE_INTEGER;

/** Sorts the best-supported work first. */
export const byEvidence = (a: Session, b: Session) =>
  verdictRank(a) - verdictRank(b) ||
  (a.attemptRank ?? 1) - (b.attemptRank ?? 1) ||
  reviewRank(a) - reviewRank(b) ||
  sizeOf(a) - sizeOf(b) ||
  a.statusSince - b.statusSince;

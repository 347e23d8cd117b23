// Short badges that show how close an agent's work is to being merged.
import {
  CircleDashed,
  CirclePause,
  FlaskConical,
  GitBranch,
  GitMerge,
  GitPullRequest,
  type LucideIcon,
  ScanEye,
  TriangleAlert,
  Undo2,
} from "lucide-preact";
import type { Landing, PullRequest, Review, Session } from "../api/types";
import { landingOf } from "../state/shipping";
import { visible } from "../text/visible";

export interface Appearance {
  label: string;
  tone: string;
  Icon: LucideIcon;
}

const LANDINGS: Record<Landing["state"], Appearance> = {
  queued: { label: "Queued to land", tone: "idle", Icon: CircleDashed },
  testing: { label: "Testing", tone: "running", Icon: FlaskConical },
  waiting: { label: "Waiting to land", tone: "blocked", Icon: CirclePause },
  landed: { label: "Landed", tone: "done", Icon: GitMerge },
  conflict: { label: "Conflict", tone: "failed", Icon: TriangleAlert },
  failed: { label: "Not landed", tone: "failed", Icon: TriangleAlert },
  undone: { label: "Landing undone", tone: "idle", Icon: Undo2 },
};

export const landingAppearance = ({ state, withAgent }: Landing): Appearance =>
  withAgent ? { label: "Sent back", tone: "running", Icon: Undo2 } : LANDINGS[state];

const REVIEWS: Record<Review["state"], [label: string, tone: string]> = {
  running: ["Being reviewed", "running"],
  approved: ["Approved", "done"],
  changes: ["Changes asked for", "blocked"],
  failed: ["Review failed", "failed"],
};

export function reviewAppearance(state: Review["state"]): Appearance {
  const [label, tone] = REVIEWS[state];
  return { label, tone, Icon: ScanEye };
}

export function pullRequestAppearance({
  state,
  checks,
  reviews,
  mergeable,
}: PullRequest): Appearance {
  const appearance = (label: string, tone: string) => ({ label, tone, Icon: GitPullRequest });
  if (state === "merged") return { label: "Merged", tone: "done", Icon: GitMerge };
  if (state === "closed") return appearance("Closed", "idle");
  if (checks.some((check) => check.state === "failed"))
    return appearance("Checks failed", "failed");
  const verdicts = reviews.filter((review) => review.state !== "commented");
  const latestVerdicts = new Map(verdicts.map((review) => [review.author, review.state]));
  if ([...latestVerdicts.values()].includes("changes"))
    return appearance("Changes asked for", "blocked");
  if (checks.some((check) => check.state === "pending"))
    return appearance("Checks running", "running");
  if (mergeable === false) return appearance("Cannot be merged", "blocked");
  return appearance(checks.length ? "Checks passed" : "Open", "done");
}

export const Mark = ({ label, tone, Icon }: Appearance) => (
  <span class={`tag tone-${tone}`}>
    <Icon /> {label}
  </span>
);

/** Shown while the workspace is not on the session's own branch. */
function BranchMark({ session: { branchNote, headBranch } }: { session: Session }) {
  if (!branchNote) return null;
  return (
    <span class="tag tone-blocked clip" title={visible(branchNote)}>
      <GitBranch /> {headBranch ? `On ${visible(headBranch)}` : "Detached HEAD"}
    </span>
  );
}

export const ProgressMark = ({ session }: { session: Session }) => (
  <>
    <BranchMark session={session} />
    <StepMark session={session} />
  </>
);

/** The furthest step that the work has reached. */
function StepMark({ session }: { session: Session }) {
  const { review, pullRequest } = session;
  const landing = landingOf(session);
  if (landing) return <Mark {...landingAppearance(landing)} />;
  if (pullRequest) {
    const appearance = pullRequestAppearance(pullRequest);
    return <Mark {...appearance} label={`#${pullRequest.number} ${appearance.label}`} />;
  }
  return review?.current ? <Mark {...reviewAppearance(review.state)} /> : null;
}

export function Counts({ additions, deletions }: { additions: number; deletions: number }) {
  return (
    <span class="counts">
      {additions > 0 && <span class="tone-done">+{additions.toLocaleString("en")}</span>}
      {deletions > 0 && <span class="tone-failed">−{deletions.toLocaleString("en")}</span>}
    </span>
  );
}

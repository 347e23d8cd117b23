import { GitMerge } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import type { Landing, Session } from "../api/types";
import { useTitle } from "../shell/title";
import { repoName, sessions, unarchived } from "../state/sessions";
import {
  awaitsReview,
  changesPath,
  isQueued,
  landingOf,
  landingOrFailureOf,
  landings,
} from "../state/shipping";
import { baseName } from "../text/format";
import { visible } from "../text/visible";
import { Age, Empty } from "../ui/parts";
import { TrialMerges } from "../verification/TrialMerges";
import { LandingBox } from "./LandingBox";
import { Mark, pullRequestAppearance } from "./marks";
import { Ready } from "./Ready";
import "../styles/shipping.css";

const STEP = 10;

export function MergeQueueView() {
  useTitle("Merge queue");
  const [limit, setLimit] = useState(STEP);
  const queued = landings.value.filter(isQueued);
  const stopped = unarchived.value
    .flatMap((session) => landingOrFailureOf(session) ?? [])
    .filter((landing) => !isQueued(landing) && !["landed", "undone"].includes(landing.state));
  // An archived or working agent is not listed as ready for review, but its undone work must show.
  for (const session of sessions.value.values()) {
    const landing = landingOf(session);
    if (landing?.state === "undone" && !awaitsReview(session)) stopped.push(landing);
  }
  const landed = landings.value
    .filter(({ state }) => state === "landed")
    .sort((a, b) => b.updatedAt - a.updatedAt);
  const pulls = unarchived.value.filter(({ pullRequest }) => pullRequest?.state === "open");
  const ready = unarchived.value.filter(
    (session) => awaitsReview(session) && !stopped.some((each) => each === landingOf(session)),
  );
  return (
    <div class="page">
      <div class="merge-queue stack">
        <h1>Merge queue</h1>
        {queued.map(entry)}
        {queued.length === 0 && (
          <Empty icon={<GitMerge />} title="Nothing is in the queue">
            Land an agent's work from its Changes tab. The base moves only when the tests pass.
          </Empty>
        )}
        <Group title="Not landed yet">{stopped.map(entry)}</Group>
        <TrialMerges />
        <Ready sessions={ready} />
        <Group title="Pull requests">{pulls.map(pullRow)}</Group>
        <Group title="Landed">{landed.slice(0, limit).map(entry)}</Group>
        {landed.length > limit && (
          <button type="button" onClick={() => setLimit(limit + STEP)}>
            Show more ({(landed.length - limit).toLocaleString("en")} left)
          </button>
        )}
      </div>
    </div>
  );
}

function Group({ title, children }: { title: string; children: ComponentChildren[] }) {
  if (children.length === 0) return null;
  return (
    <section class="stack" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

function entry(landing: Landing) {
  const session = sessions.value.get(landing.sessionId);
  const name = visible(session?.name ?? "A deleted agent");
  const title = (
    <>
      {session ? (
        <Link href={changesPath(session)} class="card-agent" data-item>
          <span data-key="o">{name}</span>
        </Link>
      ) : (
        name
      )}{" "}
      <span class="muted">
        {visible(repoName(landing.repoPath))} · {visible(baseName(landing.baseBranch))}
      </span>
    </>
  );
  return <LandingBox key={landing.id} landing={landing} label={name} title={title} />;
}

function pullRow(session: Session) {
  const pull = session.pullRequest;
  return (
    pull && (
      <Link key={session.id} href={changesPath(session)} class="card ready-card" data-item>
        <span class="row">
          <span class="card-agent clip" data-key="o">
            {visible(session.name)}
          </span>
          <span class="muted clip grow">
            #{pull.number} {visible(pull.title)}
          </span>
          <Mark {...pullRequestAppearance(pull)} />
          <Age since={pull.updatedAt} />
        </span>
      </Link>
    )
  );
}

import { TriangleAlert } from "lucide-preact";
import { Link } from "wouter-preact";
import { ProviderTag, StatusLabel } from "../agents/status";
import { api, call, withId } from "../api/client";
import type { Session } from "../api/types";
import { AttemptsLink } from "../attempts/AttemptsLink";
import { NodeNote, NodeTag } from "../hosts/marks";
import { LeadLink } from "../leads/LeadLink";
import { PreviewLinks } from "../previews/PreviewLinks";
import { repoName } from "../state/sessions";
import { changesPath, landingOf } from "../state/shipping";
import { failingAlone } from "../state/trial-merges";
import { count } from "../text/format";
import { visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { memo } from "../ui/memo";
import { Age, Problem, Sentence } from "../ui/parts";
import { hasCurrentVerdict, isUnderWay } from "../verification/evidence";
import { ChangeMarks, VerdictMark } from "../verification/marks";
import { Collisions } from "./Collisions";
import { Counts, Mark, ProgressMark, reviewAppearance } from "./marks";

interface Props {
  session: Session;
  chosen: boolean;
  /** Omitted if there is no other work to land it with. */
  onChoose?(session: Session, chosen: boolean): void;
}

export const ReadyCard = memo(({ session, chosen, onChoose }: Props) => {
  const { verification, changeSummary, review } = session;
  const name = visible(session.name);
  const { run, busy, problem } = useAction();
  const verify = () =>
    run(() => call(api.POST("/api/sessions/{id}/verify", { ...withId(session.id), body: {} })));
  // `ProgressMark` has the reviewer's opinion only until the work reaches a later step.
  const isPastReview = landingOf(session) || session.pullRequest;
  return (
    <li class="card ready-card" data-item tabIndex={-1}>
      <p class="row">
        {onChoose && (
          <label class="check">
            <input
              type="checkbox"
              aria-label={`Choose ${name}`}
              data-key="x"
              checked={chosen}
              onChange={() => onChoose(session, !chosen)}
            />
          </label>
        )}
        <span class="card-agent clip">{name}</span>
        <span class="muted clip grow">{visible(repoName(session.repoPath))}</span>
        <ProviderTag session={session} />
        <NodeTag session={session} />
        {session.reason === "interrupted" && <StatusLabel session={session} />}
        <Age since={session.statusSince} />
      </p>
      {session.activity && <p class="muted clip">{visible(session.activity)}</p>}
      <p class="marks">
        <VerdictMark verification={verification} />
        {failingAlone.value.has(session.id) && (
          <Mark label="Fails by itself" tone="failed" Icon={TriangleAlert} />
        )}
        {isPastReview && review?.current && <Mark {...reviewAppearance(review.state)} />}
        <ProgressMark session={session} />
        <ChangeMarks summary={changeSummary} />
      </p>
      {verification?.state === "error" && verification.current && (
        <p class="muted">
          <Sentence text={verification.summary} />
        </p>
      )}
      <NodeNote session={session} />
      <Collisions brief session={session} />
      <AttemptsLink session={session} />
      <LeadLink session={session} />
      <PreviewLinks session={session} />
      <Problem text={problem} />
      <p class="row wrap ready-actions">
        <span class="row">
          {count(session.changedFiles ?? 0, "file")} changed
          {changeSummary && <Counts {...changeSummary} />}
        </span>
        <span class="row">
          {!hasCurrentVerdict(verification) && !isUnderWay(verification) && (
            <button type="button" data-key="v" data-confirm disabled={busy} onClick={verify}>
              Verify
            </button>
          )}
          <Link href={changesPath(session)} class="button" data-key="o">
            Review and land
          </Link>
        </span>
      </p>
    </li>
  );
});

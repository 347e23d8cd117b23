import { useCallback, useState } from "preact/hooks";
import type { Session } from "../api/types";
import { rivalsOf } from "../attempts/rivals";
import { useCommands } from "../keys/commands";
import { visible } from "../text/visible";
import { onDemand } from "../ui/onDemand";
import { byEvidence } from "../verification/evidence";
import { ReadyCard } from "./ReadyCard";

const LandBatch = onDemand(async () => (await import("./LandBatch")).LandBatch);

const MAX_BATCH = 100; // This matches the server's limit.
const MAX_EXPLAINED = 5;

/** Say why **Choose all** leaves this work out. */
function whyNotInAll(session: Session) {
  const { status, reason, queue } = session;
  if (rivalsOf(session).length > 0) return "is one of several attempts";
  if (session.pullRequest?.state === "open") return "has an open pull request";
  if (session.branchNote) return "is on another branch";
  const hasMore = session.queuedMessages > 0 || (queue && queue.done < queue.total);
  if (hasMore || (status !== "done" && reason !== "ready")) return "has not finished";
}

/** Agents that have stopped with work to look at, with the best-supported work first. */
export const Ready = ({ sessions }: { sessions: Session[] }) =>
  sessions.length > 0 ? <List sessions={sessions.toSorted(byEvidence)} /> : null;

function List({ sessions }: { sessions: Session[] }) {
  // A choice is of one snapshot, so it lapses when the work changes.
  const [heads, setHeads] = useState<Record<string, string | null | undefined>>({});
  const [choseAll, setChoseAll] = useState(false);
  const [confirming, setConfirming] = useState<Session[]>();
  const offersBatch = sessions.length > 1;
  const chosen = sessions.filter(({ id, snapshot }) => snapshot && heads[id] === snapshot);
  const hasChosen = offersBatch && chosen.length > 0;
  const leftOut = sessions.filter((each) => whyNotInAll(each) && !chosen.includes(each));

  const choose = useCallback(({ id, snapshot }: Session, isChosen: boolean) => {
    setHeads((old) => ({ ...old, [id]: isChosen ? snapshot : undefined }));
  }, []);

  function chooseAll(isChosen: boolean) {
    const all = isChosen ? sessions.filter((each) => !whyNotInAll(each)).slice(0, MAX_BATCH) : [];
    setHeads(Object.fromEntries(all.map(({ id, snapshot }) => [id, snapshot])));
    setChoseAll(isChosen);
  }

  const land = () => setConfirming(chosen);
  useCommands([
    ...(offersBatch ? [{ label: "Choose all work to land", run: () => chooseAll(true) }] : []),
    ...(hasChosen ? [{ label: "Land the chosen work", keys: ". l", run: land }] : []),
  ]);

  return (
    <section class="ready" aria-labelledby="ready">
      <div class="row wrap ready-tools">
        <h2 id="ready" class="grow">
          Ready for review <span class="muted">{sessions.length}</span>
        </h2>
        {offersBatch && (
          <button type="button" class="quiet" onClick={() => chooseAll(!hasChosen)}>
            {hasChosen ? "Choose none" : "Choose all"}
          </button>
        )}
      </div>
      <ul class="cards">
        {sessions.map((session) => (
          <ReadyCard
            key={session.id}
            session={session}
            chosen={chosen.includes(session)}
            onChoose={offersBatch ? choose : undefined}
          />
        ))}
      </ul>
      {(hasChosen || (choseAll && leftOut.length > 0)) && (
        <div class="row batch-bar">
          <p class="muted grow" role="status">
            {choseAll && leftOut.length > 0 ? explanationOf(leftOut) : `${chosen.length} chosen`}
          </p>
          {hasChosen && (
            <button type="button" class="primary" onClick={land}>
              {chosen.length > 1 ? `Land ${chosen.length} together` : "Land it"}
            </button>
          )}
        </div>
      )}
      {confirming && <LandBatch chosen={confirming} onClose={() => setConfirming(undefined)} />}
    </section>
  );
}

function explanationOf(leftOut: Session[]) {
  const reasons = leftOut.map((each) => `${visible(each.name)} ${whyNotInAll(each)}`);
  const more = reasons.length - MAX_EXPLAINED;
  return `Left out: ${reasons.slice(0, MAX_EXPLAINED).join(", ")}${more > 0 ? `, and ${more} more` : ""}.`;
}

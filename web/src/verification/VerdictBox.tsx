import { signal } from "@preact/signals";
import { useState } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Diff, Session, Verification } from "../api/types";
import { useCommands } from "../keys/commands";
import { Box } from "../shipping/Box";
import { announceMessage, outcomes } from "../state/messages";
import { visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { Problem, Sentence } from "../ui/parts";
import { hasCurrentVerdict, isUnderWay, verdictAppearance } from "./evidence";
import { OUTCOMES, Runs } from "./Runs";

const FIRST_FILES = 6;
const WHY_OUTDATED = {
  work: "The work has changed",
  base: "The base branch has moved",
  settings: "The repo's test settings have changed",
};
const EXPECTED_FAILURE = { ...OUTCOMES.failed, label: "Failed, as it should", tone: "done" };

/** For each agent, the verdict that this page last sent to it. */
const lastSent = signal<Record<string, { about: number; messageId: string }>>({});

interface Props {
  session: Session;
  diff: Diff | undefined;
  /** The work has changed since the diff was read. */
  isDiffOutdated: boolean;
  jumpTo(path: string): void;
}

/** What the tests say about an agent's unlanded work. */
export function VerdictBox(props: Props) {
  const { changedFiles, verification, status } = props.session;
  const isOfUse = changedFiles && (verification || status !== "archived");
  return isOfUse || isUnderWay(verification) ? <Verdict {...props} /> : null;
}

function Verdict({ session, diff, isDiffOutdated, jumpTo }: Props) {
  const { verification } = session;
  const { run, busy, problem } = useAction();
  const target = withId(session.id);
  const underWay = isUnderWay(verification);
  const outdatedBy = !underWay && verification?.outdatedBy;
  const fresh = Boolean(verification?.current) && verification?.state !== "cancelled";
  const verify = () =>
    run(() => call(api.POST("/api/sessions/{id}/verify", { ...target, body: { fresh } })));
  const cancel = () => run(() => call(api.DELETE("/api/sessions/{id}/verify", target)));
  useCommands(
    underWay ? [] : [{ label: "Verify the work", keys: ". t", confirm: true, run: verify }],
  );

  const about = verification?.updatedAt ?? 0;
  const last = lastSent.value[session.id];
  const state = last?.about === about ? outcomes.value[last.messageId]?.state : undefined;
  const progress = state === "delivered" ? "Sent" : state === "queued" ? "Queued" : undefined;
  const send = () =>
    run(async () => {
      const { messageId } = await call(api.POST("/api/sessions/{id}/verify/send", target));
      announceMessage(session, messageId, "the verdict");
      lastSent.value = { ...lastSent.value, [session.id]: { about, messageId } };
    });

  const isCurrent = hasCurrentVerdict(verification);
  const result = verification && <Result verification={verification} diff={diff} jumpTo={jumpTo} />;
  const appearance = verdictAppearance(verification);
  return (
    <Box
      label="Verdict"
      title="Verdict"
      appearance={
        outdatedBy && verification.verdict ? { ...appearance, label: "Out of date" } : appearance
      }
      since={verification?.updatedAt}
    >
      {isCurrent && isDiffOutdated && verification?.head !== diff?.head && (
        <p class="notice">This verdict is about newer work than the diff below.</p>
      )}
      {outdatedBy ? (
        <details class="muted">
          <summary>
            {WHY_OUTDATED[outdatedBy]}, so the last {verification.verdict ? "verdict" : "result"} no
            longer counts.
          </summary>
          <div class="stack">{result}</div>
        </details>
      ) : (
        result
      )}
      <Problem text={problem} />
      <div class="actions">
        <span class="muted progress">
          {!verification && "Run the tests with and without the change."}
        </span>
        {isCurrent && session.status !== "archived" && (
          <button type="button" disabled={busy || Boolean(progress)} onClick={send}>
            {progress ?? "Send the verdict"}
          </button>
        )}
        <button
          type="button"
          class={underWay ? "quiet" : undefined}
          title={fresh && !underWay ? "Run everything again, and reuse no earlier pass" : undefined}
          disabled={busy}
          onClick={underWay ? cancel : verify}
        >
          {underWay ? "Cancel" : fresh ? "Verify again" : "Verify"}
        </button>
      </div>
    </Box>
  );
}

function Result(props: Pick<Props, "diff" | "jumpTo"> & { verification: Verification }) {
  const { summary, files, runs, verdict, current } = props.verification;
  const [showsAll, setShowsAll] = useState(false);
  const named = showsAll ? files : files.slice(0, FIRST_FILES);

  function appearanceOf({ kind, outcome }: Verification["runs"][number]) {
    if (!current) return { ...OUTCOMES[outcome], tone: "idle" };
    return verdict === "proven" && kind === "new-tests" ? EXPECTED_FAILURE : undefined;
  }

  return (
    <>
      <p class="finding" aria-live="polite">
        <Sentence text={summary} />
      </p>
      {files.length > 0 && (
        <p class="verdict-files">
          {named.map((path) => {
            const name = <code key={path}>{visible(path)}</code>;
            return props.diff?.files.some((file) => file.path === path) ? (
              <button type="button" key={path} class="link" onClick={() => props.jumpTo(path)}>
                {name}
              </button>
            ) : (
              name
            );
          })}
          {named.length < files.length && (
            <button type="button" class="link" onClick={() => setShowsAll(true)}>
              Show {files.length - named.length} more
            </button>
          )}
        </p>
      )}
      <Runs runs={runs.map((run) => ({ ...run, appearance: appearanceOf(run) }))} />
    </>
  );
}

import { Check, CircleDashed, MessageSquare, RefreshCw, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Landing, PullRequest, Session } from "../api/types";
import { announceMessage } from "../state/messages";
import { LongText } from "../text/LongText";
import { visible } from "../text/visible";
import { ExternalLink } from "../ui/ExternalLink";
import { FormDialog } from "../ui/FormDialog";
import { useAction } from "../ui/hooks";
import { IconButton } from "../ui/IconButton";
import { Problem } from "../ui/parts";
import { Box } from "./Box";
import { MethodChoice } from "./MethodChoice";
import { pullRequestAppearance } from "./marks";

const STATES = {
  pending: [CircleDashed, "running", "is pending"],
  passed: [Check, "done", "passed"],
  failed: [X, "failed", "failed"],
  approved: [Check, "done", "approved"],
  changes: [X, "blocked", "asked for changes"],
  commented: [MessageSquare, "idle", "commented"],
} as const;

function Line(props: { state: keyof typeof STATES; name: string; url?: string | null }) {
  const [Icon, tone, words] = STATES[props.state];
  return (
    <p class="row">
      <Icon class={`tone-${tone}`} />
      <span>
        <ExternalLink url={props.url ?? null}>{visible(props.name)}</ExternalLink>{" "}
        <span class="muted">{words}</span>
      </span>
    </p>
  );
}

export function PullRequestBox({ session, pull }: { session: Session; pull: PullRequest }) {
  const { run, busy, problem } = useAction();
  const [merging, setMerging] = useState(false);
  const target = withId(session.id);
  const refresh = () => run(() => call(api.POST("/api/sessions/{id}/pr/refresh", target)));
  const send = () =>
    run(async () => {
      const sent = await call(api.POST("/api/sessions/{id}/pr/send", target));
      announceMessage(session, sent.messageId, "the feedback");
    });
  const toSend = pull.reviews.length > 0 || pull.checks.some(({ state }) => state === "failed");
  const title = (
    <ExternalLink url={pull.url}>
      #{pull.number} {visible(pull.title)}
    </ExternalLink>
  );
  return (
    <Box
      label="Pull request"
      appearance={pullRequestAppearance(pull)}
      title={title}
      since={pull.updatedAt}
    >
      {pull.checks.map((check, n) => (
        <Line key={n} {...check} />
      ))}
      {pull.reviews.map(({ author, state, text }, n) => (
        <div key={n} class="stack">
          <Line name={author} state={state} />
          {text && <LongText text={text} />}
        </div>
      ))}
      <Problem text={problem ?? pull.note ?? undefined} />
      {pull.state === "open" && (
        <div class="actions">
          <span class="muted progress">
            {pull.head !== session.snapshot && "The agent's latest work is not pushed."}
          </span>
          <span class="row">
            <IconButton label="Check again" Icon={RefreshCw} disabled={busy} onClick={refresh} />
            {toSend && session.status !== "archived" && (
              <button type="button" disabled={busy} onClick={send}>
                Send to the agent
              </button>
            )}
            <button type="button" onClick={() => setMerging(true)}>
              Merge…
            </button>
          </span>
        </div>
      )}
      {merging && <Merge session={session} pull={pull} onClose={() => setMerging(false)} />}
    </Box>
  );
}

function Merge(props: { session: Session; pull: PullRequest; onClose(): void }) {
  const { session, pull, onClose } = props;
  const [method, setMethod] = useState<Landing["method"]>();
  const anyway = pull.checks.some(({ state }) => state !== "passed");
  const { label, tone } = pullRequestAppearance(pull);
  return (
    <FormDialog
      title={`Merge #${pull.number}`}
      submitLabel={anyway ? "Merge anyway" : "Merge"}
      submit={() =>
        call(
          api.POST("/api/sessions/{id}/pr/merge", {
            ...withId(session.id),
            body: { method, anyway },
          }),
        )
      }
      onClose={onClose}
    >
      <p>The forge merges what was last pushed. The agent is then archived.</p>
      {tone !== "done" && <p class="notice">{label}.</p>}
      <MethodChoice method={method} onChoose={setMethod} />
    </FormDialog>
  );
}

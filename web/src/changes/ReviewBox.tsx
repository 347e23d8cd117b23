import { signal } from "@preact/signals";
import { api, call, withId } from "../api/client";
import type { Diff, Review, Session } from "../api/types";
import { Box } from "../shipping/Box";
import { FindingText, placeOf } from "../shipping/Findings";
import { reviewAppearance } from "../shipping/marks";
import { announceMessage, outcomes } from "../state/messages";
import { times } from "../text/format";
import { useAction } from "../ui/hooks";
import { Problem, Sentence } from "../ui/parts";

/** For each agent, the findings that this page last sent to it. */
const lastSent = signal<Record<string, { about: string; messageId: string }>>({});

interface Props {
  session: Session;
  review: Review;
  /** The diff, if the findings are shown on its lines. */
  diff: Diff | undefined;
  jumpTo(path: string, line: number): void;
}

export function ReviewBox({ session, review, diff, jumpTo }: Props) {
  const { run, busy, problem } = useAction();
  const about = JSON.stringify([review.head, review.findings]);
  const last = lastSent.value[session.id];
  const state = last?.about === about ? outcomes.value[last.messageId]?.state : undefined;
  const isAtWork = session.status === "running" || session.status === "blocked";
  const progress = state === "queued" ? "Queued" : state === "delivered" && isAtWork ? "Sent" : "";
  const send = () =>
    run(async () => {
      const { messageId } = await call(
        api.POST("/api/sessions/{id}/review/send", withId(session.id)),
      );
      announceMessage(session, messageId, "the findings");
      lastSent.value = { ...lastSent.value, [session.id]: { about, messageId } };
    });
  const appearance = reviewAppearance(review.state);
  const outOfDate = { ...appearance, label: "Out of date", tone: "idle" };
  const canSend =
    review.current &&
    (review.findings.length > 0 || review.state === "changes") &&
    session.status !== "archived";
  return (
    <Box
      label="Review"
      title="Reviewer"
      appearance={review.current ? appearance : outOfDate}
      since={review.updatedAt}
    >
      {!review.current && <p class="muted">The work has changed, so this no longer counts.</p>}
      {review.summary && (
        <p class="finding">
          <Sentence text={review.summary} />
        </p>
      )}
      {review.findings.map((finding, n) => {
        const file = diff?.files.find(({ path }) => path === finding.path);
        const place = <code>{placeOf(finding)}</code>;
        return (
          <FindingText key={n} finding={finding}>
            {file ? (
              <button
                type="button"
                class="link"
                onClick={() => jumpTo(file.path, finding.line ?? 0)}
              >
                {place}
              </button>
            ) : (
              place
            )}
          </FindingText>
        );
      })}
      <Problem text={problem} />
      {canSend && (
        <div class="actions">
          <span class="muted progress">
            {review.round > 0 && `Findings went back ${times(review.round)}.`}
          </span>
          <button type="button" disabled={busy || Boolean(progress)} onClick={send}>
            {progress || (state === "delivered" ? "Send them again" : "Send the findings")}
          </button>
        </div>
      )}
    </Box>
  );
}

import { Check, Clock, TriangleAlert, Undo2 } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { listMessages, type Message, withdraw } from "../state/messages";
import { onFrame } from "../state/stream";
import { count } from "../text/format";
import { visible } from "../text/visible";
import { useAction, useFetched } from "../ui/hooks";
import { Problem, Sentence } from "../ui/parts";

const STATES = {
  queued: { label: "Queued", Icon: Clock, tone: "tone-blocked" },
  delivered: { label: "Delivered", Icon: Check, tone: "tone-done" },
  failed: { label: "Not delivered", Icon: TriangleAlert, tone: "tone-failed" },
  withdrawn: { label: "Withdrawn", Icon: Undo2, tone: "tone-idle" },
};
const MAX_SHOWN = 4;

interface Props {
  id: string;
  /** Put the text of a message that never arrived back in the message box. */
  onEdit(text: string): void;
}

/** The messages that are still queued, and the outcome of the last one. */
export function Outbox({ id, onEdit }: Props) {
  const { data = [], reload } = useFetched(id, () => listMessages(id));
  const { run, busy, problem } = useAction();
  const [showsAll, setShowsAll] = useState(false);
  useEffect(() => onFrame("session:message", (frame) => frame.id === id && reload()), [id]);
  const open = data.filter(
    ({ state }, n) => state === "queued" || n >= data.length - (state === "failed" ? MAX_SHOWN : 1),
  );
  const shown = showsAll ? open : open.slice(-MAX_SHOWN);

  function actionFor({ id: messageId, state, text }: Message) {
    if (state === "queued")
      return { name: "Withdraw", act: () => run(() => withdraw(id, messageId)) };
    return state !== "delivered" && text ? { name: "Edit", act: () => onEdit(text) } : undefined;
  }

  return (
    <div class="outbox" role="log" aria-label="Messages sent">
      {shown.length < open.length && (
        <button type="button" class="link" onClick={() => setShowsAll(true)}>
          {open.length - shown.length} more before these
        </button>
      )}
      {shown.map((message) => {
        const { label, Icon, tone } = STATES[message.state];
        const action = actionFor(message);
        return (
          <div key={message.id} class="row">
            <div class="grow" style={{ minWidth: 0 }}>
              <p class="row">
                <Icon class={tone} />
                <span class={`status ${tone}`}>{label}</span>
                <span class="clip">{visible(message.text.slice(0, 300))}</span>
                {message.imageCount > 0 && (
                  <span class="tag">{count(message.imageCount, "image")}</span>
                )}
              </p>
              {message.note && (
                <p class="muted">
                  <Sentence text={message.note} />
                </p>
              )}
            </div>
            {action && (
              <button type="button" class="link" disabled={busy} onClick={action.act}>
                {action.name}
              </button>
            )}
          </div>
        );
      })}
      <Problem text={problem} />
    </div>
  );
}

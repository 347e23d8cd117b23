import { Check, Clock, TriangleAlert, Undo2 } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { api, call, withId } from "../api/client";
import { onFrame } from "../state/stream";
import { visible } from "../text/visible";
import { useFetched } from "../ui/hooks";

const STATES = {
  queued: { label: "Queued", Icon: Clock, tone: "tone-blocked" },
  delivered: { label: "Delivered", Icon: Check, tone: "tone-done" },
  failed: { label: "Not delivered", Icon: TriangleAlert, tone: "tone-failed" },
  withdrawn: { label: "Withdrawn", Icon: Undo2, tone: "tone-idle" },
};
const MAX_SHOWN = 4;

/** The messages that still wait, and what became of the last one. */
export function Outbox({ id }: { id: string }) {
  const { data = [], reload } = useFetched(id, () =>
    call(api.GET("/api/sessions/{id}/messages", withId(id))),
  );
  useEffect(() => onFrame("session:message", (frame) => frame.id === id && reload()), [id]);
  const open = data.filter((message, n) =>
    message.state !== "delivered"
      ? n >= data.length - MAX_SHOWN || message.state === "queued"
      : n === data.length - 1,
  );
  return (
    <div class="outbox" role="log" aria-label="Messages sent">
      {open.length > MAX_SHOWN && <p class="muted">{open.length - MAX_SHOWN} more before these</p>}
      {open.slice(-MAX_SHOWN).map(({ id, state, text, note }) => {
        const { label, Icon, tone } = STATES[state];
        return (
          <div key={id}>
            <p class="row">
              <Icon class={tone} />
              <span class={`status ${tone}`}>{label}</span>
              <span class="clip">{visible(text.slice(0, 300))}</span>
            </p>
            {note && <p class="muted">{visible(note)}</p>}
          </div>
        );
      })}
    </div>
  );
}

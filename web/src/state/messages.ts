// Tracks the delivery of the messages that were sent to agents.
import { signal } from "@preact/signals";
import { api, call, withId } from "../api/client";
import type { Schemas, Session } from "../api/types";
import { toast, toastFailure } from "../ui/toasts";
import { onFrame } from "./stream";

export type Message = Schemas["Message"];
type Outcome = Pick<Message, "state" | "note">;

/** By message id, for the messages that `announceMessage` follows. */
export const outcomes = signal<Record<string, Outcome>>({});

export const listMessages = (id: string) =>
  call(api.GET("/api/sessions/{id}/messages", withId(id)));

export const withdraw = (id: string, messageId: string) =>
  call(
    api.DELETE("/api/sessions/{id}/messages/{message_id}", {
      params: { path: { id, message_id: messageId } },
    }),
  );

/**
 * Say that a message is queued, and later whether it arrived.
 * `what` names its content, as in "the findings".
 */
export function announceMessage({ id, name }: Session, messageId: string, what: string) {
  function show({ state, note }: Outcome) {
    const last = outcomes.peek()[messageId];
    if (last && (last.state !== "queued" || (state === "queued" && (!note || note === last.note))))
      return;
    outcomes.value = { ...outcomes.peek(), [messageId]: { state, note } };
    if (state !== "queued") stopFollowing();
    const text = {
      queued: `Queued ${what} for ${name}.`,
      delivered: `Delivered ${what} to ${name}.`,
      failed: `Could not deliver ${what} to ${name}.`,
      withdrawn: `Withdrew ${what} for ${name}.`,
    }[state];
    const canWithdraw = state === "queued" && note;
    toast({
      text: `${text} ${note ?? ""}`.trim(),
      failed: state === "failed",
      undo: canWithdraw ? () => withdraw(id, messageId).catch(toastFailure) : undefined,
    });
  }

  const stopFollowing = onFrame("session:message", (frame) => {
    if (frame.messageId === messageId) show(frame);
  });
  show({ state: "queued", note: null });
  // The stream may have reported the outcome before the call that sent the message returned.
  listMessages(id).then(
    (all) => all.filter((each) => each.id === messageId).forEach(show),
    toastFailure,
  );
}

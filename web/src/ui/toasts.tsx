import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import { messageOf } from "../api/client";
import { repeats } from "../api/idempotency";
import { Sentence } from "./parts";

interface Toast {
  text: string;
  failed?: boolean;
  undo?: () => void;
}

const SHOWN_MS = 8_000;
const current = signal<Toast | undefined>(undefined);

function dismiss() {
  current.value = undefined;
}

/** Show a brief message. A failure stays until it is dismissed. */
export function toast(next: Toast) {
  current.value = next;
  if (!next.failed) setTimeout(() => current.value === next && dismiss(), SHOWN_MS);
}

export const toastFailure = (error: unknown) => toast({ text: messageOf(error), failed: true });

repeats.subscribe((count) => {
  if (count > 0)
    toast({ text: "Your earlier try had arrived, so this was not done a second time." });
});

export function Toasts() {
  const shown = current.value;
  return (
    <div class="toasts" aria-live="polite">
      {shown && (
        <div class={shown.failed ? "toast failed" : "toast"}>
          <p>
            <Sentence text={shown.text} />
          </p>
          {shown.undo && (
            <button
              type="button"
              onClick={() => {
                dismiss();
                shown.undo?.();
              }}
            >
              Undo
            </button>
          )}
          <button type="button" class="quiet icon" aria-label="Dismiss" onClick={dismiss}>
            <X />
          </button>
        </div>
      )}
    </div>
  );
}

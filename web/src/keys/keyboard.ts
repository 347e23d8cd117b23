// Single-key shortcuts. J and K walk the elements marked `data-item`; inside the focused one,
// a key clicks the control whose `data-key` it is.
import { signal } from "@preact/signals";
import { availableCommands } from "./commands";

export const overlay = signal<"palette" | "help" | undefined>(undefined);

const STEPS: Record<string, number> = { j: 1, k: -1 };
const STEPS_WITHIN_LISTS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };
const FIELDS = "textarea, select, input:not([type=radio], [type=checkbox])";

// It never times out: a slow "g a" must not become the "a" that allows.
let prefix = "";

function moveFocus(step: number) {
  const items = [...document.querySelectorAll<HTMLElement>("[data-item]")];
  const at = items.findIndex((item) => item.contains(document.activeElement));
  items[at < 0 ? 0 : at + step]?.focus();
}

export function onKeyDown(event: KeyboardEvent) {
  const target = event.target as HTMLElement;
  if (event.defaultPrevented || event.isComposing) return;
  if ((event.metaKey || event.ctrlKey) && event.key === "k") {
    event.preventDefault();
    overlay.value = overlay.value === "palette" ? undefined : "palette";
    return;
  }
  if (event.metaKey || event.ctrlKey || event.altKey || target.closest("dialog, .xterm")) return;
  const item = target.closest<HTMLElement>("[data-item]");
  if (target.matches(FIELDS)) {
    if (event.key === "Escape") item ? item.focus() : target.blur();
    return;
  }
  const step = STEPS[event.key] ?? (item === target ? STEPS_WITHIN_LISTS[event.key] : undefined);
  if (step) moveFocus(step);
  if (step || (!event.repeat && act(event.key, item))) event.preventDefault();
}

function act(key: string, item: HTMLElement | null): boolean {
  const commands = availableCommands();
  const keys = prefix ? `${prefix} ${key}` : key;
  const begins = commands.some((command) => command.keys?.startsWith(`${keys} `));
  prefix = begins ? key : "";
  const control = item?.querySelector<HTMLElement>(`[data-key="${CSS.escape(keys)}"]`);
  if (control) {
    control.click();
    return true;
  }
  const command = commands.find((command) => command.keys === keys);
  command?.run();
  return Boolean(command);
}

/** Make Enter send a text area's form. Shift+Enter still breaks the line. */
export function submitOnEnter(event: KeyboardEvent) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  (event.target as HTMLElement).closest("form")?.requestSubmit();
}

/** Make Ctrl+Enter or ⌘Enter send a form from any of its fields. */
export function submitOnModEnter(event: KeyboardEvent) {
  if (event.key === "Enter" && (event.metaKey || event.ctrlKey))
    (event.currentTarget as HTMLFormElement).requestSubmit();
}

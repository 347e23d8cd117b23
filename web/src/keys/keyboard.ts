// Single-key shortcuts. J and K walk the elements marked `data-item`; inside the focused one,
// a key clicks the control whose `data-key` it is.
//
// Words that are typed while no field has the focus must do no harm. So the key of a control marked
// `data-confirm`, or of a command marked `confirm`, only selects it, and Ctrl+Enter carries it out.
import { signal } from "@preact/signals";
import { availableCommands } from "./commands";
import { confirmSelected, select, selected } from "./selection";
import { isTyping, noteTyping, stopTyping } from "./typing";

export const overlay = signal<"palette" | "help" | undefined>(undefined);

const STEPS: Record<string, number> = { j: 1, k: -1 };
const STEPS_WITHIN_LISTS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };
const FIELDS = "textarea, select, input:not([type=radio], [type=checkbox])";
const MODIFIERS = ["Shift", "Control", "Meta", "Alt", "AltGraph", "CapsLock"];

// The prefix never times out, so that a slow "g a" cannot trigger a card's "a" shortcut.
let prefix = "";

addEventListener("pointerdown", () => {
  prefix = "";
  select(undefined);
  stopTyping();
});

function moveFocus(step: number) {
  const items = [...document.querySelectorAll<HTMLElement>("[data-item]")];
  const at = items.findIndex((item) => item.contains(document.activeElement));
  items[at < 0 ? 0 : at + step]?.focus();
}

export function onKeyDown(event: KeyboardEvent) {
  if (event.isComposing || MODIFIERS.includes(event.key)) return;
  const target = event.target as HTMLElement;
  const withMod = event.metaKey || event.ctrlKey;
  const hadSelection = selected.value !== undefined;
  if (withMod && event.key === "Enter" && hadSelection) {
    event.preventDefault();
    if (!event.repeat) confirmSelected();
    return;
  }
  select(undefined);
  if (event.key === "Escape" || withMod) stopTyping();
  if (target.matches(FIELDS) && !withMod) followField(event);
  if (event.defaultPrevented) return;
  if (withMod && event.key === "k") {
    event.preventDefault();
    overlay.value = overlay.value === "palette" ? undefined : "palette";
    return;
  }
  if (withMod || event.altKey || target.closest(".xterm")) return;
  const item = target.closest<HTMLElement>("[data-item]");
  const inDialog = target.closest("dialog") !== null;
  if (target.matches(FIELDS)) {
    if (event.key === "Escape" && !inDialog) item ? item.focus() : target.blur();
  } else if (event.key === " " || event.key === "Enter") {
    // These press the focused button, unless they end a word or a line.
    if (hadSelection || prefix || isTyping(event)) ignoreAsTyping(event);
  } else if (isCharacter(event) && isTyping(event)) {
    ignoreAsTyping(event);
  } else if (event.key === "Tab") {
    if (!isTyping(event)) stopTyping();
  } else if (inDialog || !navigate(event, item)) {
    if (isCharacter(event) && !prefix) noteTyping(event);
  }
}

const isCharacter = ({ key }: KeyboardEvent) => [...key].length === 1;

function ignoreAsTyping(event: KeyboardEvent) {
  prefix = "";
  event.preventDefault();
  noteTyping(event);
}

/** Track typing in a field. If the field closes, the remaining keystrokes go to the page. */
function followField(event: KeyboardEvent) {
  if (isCharacter(event)) noteTyping(event);
  else if (event.key === "Tab" || event.defaultPrevented) stopTyping();
}

/** Run a shortcut, and return whether the key was one. */
function navigate(event: KeyboardEvent, item: HTMLElement | null): boolean {
  const inList = item === event.target ? STEPS_WITHIN_LISTS[event.key] : undefined;
  const step = STEPS[event.key] ?? inList;
  if (step) moveFocus(step);
  else if (event.repeat || !act(event.key, item)) return false;
  event.preventDefault();
  stopTyping();
  return true;
}

function act(key: string, item: HTMLElement | null): boolean {
  const commands = availableCommands();
  const keys = prefix ? `${prefix} ${key}` : key;
  const begins = commands.some((command) => command.keys?.startsWith(`${keys} `));
  prefix = begins ? key : "";
  const control = item?.querySelector<HTMLElement>(`[data-key="${CSS.escape(keys)}"]`);
  if (control) {
    if (control.hasAttribute("data-confirm")) select(control);
    else control.click();
    return true;
  }
  const command = commands.find((command) => command.keys === keys);
  if (command?.confirm) select(command);
  else command?.run();
  return Boolean(command) || begins;
}

/** Make Enter send a text area's form. Shift+Enter still breaks the line. */
export function submitOnEnter(event: KeyboardEvent) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  (event.target as HTMLElement).closest("form")?.requestSubmit();
}

/** Make Ctrl+Enter or ⌘Enter send a form from any of its fields. */
export function submitOnModEnter(event: KeyboardEvent) {
  if (event.key !== "Enter" || !(event.metaKey || event.ctrlKey)) return;
  event.preventDefault();
  (event.currentTarget as HTMLFormElement).requestSubmit();
}

/** For a form that a single letter opens: Enter in a one-line field does not send it. */
export function submitOnlyOnModEnter(event: KeyboardEvent) {
  if (event.key === "Enter" && event.target instanceof HTMLInputElement) event.preventDefault();
  submitOnModEnter(event);
}

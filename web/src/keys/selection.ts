// The action that a key has selected, and that Ctrl+Enter will carry out.
import { signal } from "@preact/signals";
import { availableCommands, type Command } from "./commands";

const SELECTION_TIMEOUT_MS = 10_000;

interface Selection {
  label: string;
  target: HTMLElement | Command;
  path: string;
  focus: Element | null;
}

export const selected = signal<Selection | undefined>(undefined);

let timer: number | undefined;
const changes = new MutationObserver(() => {
  if (selected.value && !actionOf(selected.value)) select(undefined);
});

export function select(target: HTMLElement | Command | undefined) {
  const before = selected.value?.target;
  if (before instanceof HTMLElement) before.removeAttribute("data-selected");
  clearTimeout(timer);
  changes.disconnect();
  selected.value = target && {
    label: labelOf(target),
    target,
    path: location.pathname,
    focus: document.activeElement,
  };
  if (!target) return;
  if (target instanceof HTMLElement) target.setAttribute("data-selected", "");
  timer = setTimeout(() => select(undefined), SELECTION_TIMEOUT_MS);
  changes.observe(document.body, { childList: true, subtree: true });
}

export function confirmSelected() {
  const selection = selected.value;
  const target = selection?.target;
  if (target instanceof HTMLElement && target.ariaDisabled === "true") return; // It stays selected.
  const action = selection && actionOf(selection);
  select(undefined);
  action?.();
}

function labelOf(target: HTMLElement | Command) {
  if (!(target instanceof HTMLElement)) return target.label;
  const words = [...target.childNodes].filter(
    (node) => !(node instanceof Element && node.ariaHidden),
  );
  return target.ariaLabel ?? words.map((node) => node.textContent).join("");
}

/** Return the action to run, unless the selected target has been removed or has changed. */
function actionOf({ label, target, path, focus }: Selection) {
  if (path !== location.pathname || focus !== document.activeElement) return undefined;
  if (target instanceof HTMLElement) {
    return target.isConnected && labelOf(target) === label ? () => target.click() : undefined;
  }
  return availableCommands().find((other) => other.keys === target.keys && other.label === label)
    ?.run;
}

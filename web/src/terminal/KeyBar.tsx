import {
  ArrowDown,
  ArrowLeft,
  ArrowRight,
  ArrowUp,
  Copy,
  CornerDownLeft,
  Keyboard,
} from "lucide-preact";
import type { ComponentChildren } from "preact";
import { copy } from "../ui/clipboard";
import type { Viewer } from "./viewer";

const KEYS: [name: string, sequence: string, face?: ComponentChildren][] = [
  ["Esc", "\x1b"],
  ["Tab", "\t"],
  ["Ctrl-C", "\x03", "^C"],
  ["Left", "\x1b[D", <ArrowLeft key="" />],
  ["Up", "\x1b[A", <ArrowUp key="" />],
  ["Down", "\x1b[B", <ArrowDown key="" />],
  ["Right", "\x1b[C", <ArrowRight key="" />],
  ["Enter", "\r", <CornerDownLeft key="" />],
];

/** The keys that a phone's keyboard lacks. */
export function KeyBar({ viewer, onType }: { viewer: Viewer; onType(): void }) {
  const key = (name: string, face: ComponentChildren, press: () => void) => (
    // Taking the focus would close the keyboard.
    <button
      type="button"
      key={name}
      aria-label={name}
      onMouseDown={(event) => event.preventDefault()}
      onClick={press}
    >
      {face}
    </button>
  );
  return (
    <div class="key-bar" data-repeatable role="toolbar" aria-label="Terminal keys">
      {KEYS.map(([name, sequence, face]) => key(name, face ?? name, () => viewer.send(sequence)))}
      {key("Copy the screen", <Copy />, () => copy(viewer.screenText()))}
      {key("Type", <Keyboard />, onType)}
    </div>
  );
}

// Where a browser's keys, clipboard and touch differ from a terminal's.
import type { Terminal } from "@xterm/xterm";
import { isApple } from "../state/device";
import { copy } from "../ui/clipboard";

type Send = (data: string) => void;

const NEW_LINE = "\x1b[13;2u";
const [WHEEL_UP, WHEEL_DOWN] = [64, 65];
const TOUCH_STEP_PX = 20;
const COPY_WITHIN_MS = 2_000;

export function handleKeys(terminal: Terminal, send: Send) {
  function special({ key, ctrlKey, shiftKey }: KeyboardEvent): (() => void) | undefined {
    if (key === "Enter" && shiftKey) return () => send(NEW_LINE);
    if (!ctrlKey) return undefined;
    // Ctrl-Q would make tmux detach.
    if (key === "]" || key === "q") return () => terminal.blur();
    if (key.toLowerCase() === "c" && !isApple && terminal.hasSelection()) {
      return () => copy(terminal.getSelection()).then(() => terminal.clearSelection());
    }
  }

  terminal.attachCustomKeyEventHandler((event) => {
    const pastes = event.ctrlKey && !isApple && event.key.toLowerCase() === "v";
    const action = special(event);
    if (action) event.preventDefault();
    if (event.type === "keydown") action?.();
    return !action && !pastes;
  });
}

/** Turn a vertical swipe into turns of the mouse wheel. */
export function handleTouch(terminal: Terminal, frame: HTMLElement, send: Send) {
  let last = { clientX: 0, clientY: 0 };
  let vertical: boolean | undefined;

  function start(event: TouchEvent) {
    event.stopPropagation(); // xterm.js would keep the frame from panning sideways.
    const { clientX = 0, clientY = 0 } = event.touches[0] ?? {};
    last = { clientX, clientY };
    vertical = undefined;
  }

  function move(event: TouchEvent) {
    event.stopPropagation();
    const [touch, second] = event.touches;
    if (!touch || second) return;
    const down = touch.clientY - last.clientY;
    vertical ??= Math.abs(down) > Math.abs(touch.clientX - last.clientX);
    if (!vertical) return;
    if (event.cancelable) event.preventDefault(); // Or an unseen fling swallows the next tap.
    const steps = Math.trunc(down / TOUCH_STEP_PX);
    if (steps === 0) return;
    last.clientY += steps * TOUCH_STEP_PX;
    const middle = `${terminal.cols >> 1};${terminal.rows >> 1}`;
    send(`\x1b[<${steps > 0 ? WHEEL_UP : WHEEL_DOWN};${middle}M`.repeat(Math.abs(steps)));
  }

  frame.addEventListener("touchstart", start, { capture: true, passive: true });
  frame.addEventListener("touchmove", move, { capture: true, passive: false });
}

/**
 * tmux and Claude Code do the selecting, and hand the text over with OSC 52. An agent can print
 * that sequence too, so it counts only once, and only just after the user has selected something.
 */
export function handleSelectionCopy(terminal: Terminal, frame: HTMLElement) {
  let pressedAt = { x: 0, y: 0 };
  let allowedUntil = 0;
  frame.addEventListener(
    "mousedown",
    (event) => {
      pressedAt = event;
    },
    true,
  );
  frame.addEventListener(
    "mouseup",
    ({ x, y, detail }) => {
      const selected = detail > 1 || x !== pressedAt.x || y !== pressedAt.y;
      if (selected) allowedUntil = performance.now() + COPY_WITHIN_MS;
    },
    true,
  );
  terminal.parser.registerOscHandler(52, (data) => {
    const encoded = data.slice(data.indexOf(";") + 1);
    if (performance.now() < allowedUntil && /^[A-Za-z0-9+/]{2,}={0,2}$/.test(encoded)) {
      allowedUntil = 0;
      void fromBase64(encoded).then(copy, () => {});
    }
    return true;
  });
}

async function fromBase64(encoded: string) {
  return new TextDecoder().decode(Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0)));
}

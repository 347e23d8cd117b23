// Adapts the browser's keyboard, clipboard and touch input to the terminal.
import type { Terminal } from "@xterm/xterm";
import { isApple } from "../state/device";
import { copy } from "../ui/clipboard";

type Send = (data: string) => void;

const NEW_LINE = "\x1b[13;2u";
const [WHEEL_UP, WHEEL_DOWN] = [64, 65];
const TOUCH_STEP_PX = 20;
const WHEEL_STEP_PX = 40;
const MOUSE_MODES = [1000, 1002, 1003];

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

/** Send wheel events to tmux, which scrolls its history or passes them to the agent. */
function scroll(terminal: Terminal, send: Send, stepsDown: number) {
  if (stepsDown === 0) return;
  terminal.clearSelection();
  const middle = `${terminal.cols >> 1};${terminal.rows >> 1}`;
  send(`\x1b[<${stepsDown > 0 ? WHEEL_DOWN : WHEEL_UP};${middle}M`.repeat(Math.abs(stepsDown)));
}

/**
 * Forward only the wheel. The browser handles selection, so no program needs the clipboard, and a
 * click that only focuses the terminal cannot choose an option in a dialog.
 */
export function handleMouse(terminal: Terminal, frame: HTMLElement, send: Send) {
  terminal.parser.registerCsiHandler({ prefix: "?", final: "h" }, (modes) =>
    modes.some((mode) => MOUSE_MODES.includes(Number(mode))),
  );
  let pixels = 0;
  function onWheel(event: WheelEvent) {
    event.stopPropagation();
    const inPixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL;
    pixels += inPixels ? event.deltaY : event.deltaY * WHEEL_STEP_PX;
    scroll(terminal, send, Math.trunc(pixels / WHEEL_STEP_PX));
    pixels %= WHEEL_STEP_PX;
  }
  frame.addEventListener("wheel", onWheel, { capture: true, passive: true });
}

/** Convert a vertical swipe into wheel events. */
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
    // Otherwise the browser starts an invisible fling, which swallows the next tap.
    if (event.cancelable) event.preventDefault();
    const steps = Math.trunc(down / TOUCH_STEP_PX);
    last.clientY += steps * TOUCH_STEP_PX;
    scroll(terminal, send, -steps);
  }

  frame.addEventListener("touchstart", start, { capture: true, passive: true });
  frame.addEventListener("touchmove", move, { capture: true, passive: false });
}

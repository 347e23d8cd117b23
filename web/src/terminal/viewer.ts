// One xterm.js on one agent's terminal: its socket and its size.
import { signal } from "@preact/signals";
import { FitAddon } from "@xterm/addon-fit";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import { WebLinksAddon } from "@xterm/addon-web-links";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { openSocket } from "../api/client";
import { isPhone } from "../state/device";
import { handleKeys, handleMouse, handleTouch } from "./input";
import { fetchScreen } from "./screen";

const TRY_LATER = 1013;
const RETRY_MS = 1_000;
const RESIZE_AFTER_MS = 150;
const FOLLOW_SIZE_EVERY_MS = 2_000;
const MAX_UNDRAWN_BYTES = 4 * 1024 * 1024;
const [MIN_COLS, MIN_ROWS] = [40, 12]; // The server's least.
const [MIN_FONT_PX, PHONE_FONT_PX, DESK_FONT_PX] = [9, 12, 13];
const CELL_WIDTH_EM = 0.61;

// Agents pick their colours for a dark terminal, so it is dark in both themes.
const THEME = { background: "#0e1012", foreground: "#dfe2e5", selectionBackground: "#3b5a78" };

export class Viewer {
  readonly attached = signal(false);
  readonly outOfReach = signal(false);
  private readonly terminal: Terminal;
  private readonly fit = new FitAddon();
  private readonly observer: ResizeObserver;
  private socket?: WebSocket;
  private looking = false;
  private fitted = { width: 0, height: 0 };
  private turn = 0;
  private timer?: number;
  private resizeTimer?: number;

  constructor(
    private readonly id: string,
    private readonly frame: HTMLElement,
  ) {
    const terminal = new Terminal({
      allowProposedApi: true,
      fontFamily: getComputedStyle(frame).getPropertyValue("--mono"),
      altClickMovesCursor: false,
      minimumContrastRatio: 4.5,
      scrollback: 0, // The history is the agent's and tmux's; the wheel is sent to them.
      theme: THEME,
    });
    this.terminal = terminal;
    terminal.loadAddon(this.fit);
    terminal.loadAddon(new Unicode11Addon());
    terminal.loadAddon(new WebLinksAddon());
    terminal.unicode.activeVersion = "11";
    terminal.open(frame);
    terminal.onData((data) => this.send(data));
    terminal.onBinary((data) => this.send(Uint8Array.from(data, (c) => c.charCodeAt(0))));
    terminal.onResize(({ cols, rows }) => this.transmit(`\0resize:${cols}:${rows}\n`));
    handleKeys(terminal, (data) => this.send(data));
    handleTouch(terminal, frame, (data) => this.send(data));
    handleMouse(terminal, frame, (data) => this.send(data));
    this.observer = new ResizeObserver(() => {
      clearTimeout(this.resizeTimer);
      this.resizeTimer = setTimeout(() => this.frameResized(), RESIZE_AFTER_MS);
    });
    this.observer.observe(frame);
  }

  /** Connect, and again whenever the link drops. A viewer that is `looking` sets no size. */
  async attach(looking: boolean) {
    this.detach();
    const turn = this.turn;
    this.looking = looking;
    this.frame.classList.toggle("looking", looking);
    const again = () => {
      if (turn !== this.turn) return;
      this.detach();
      this.timer = setTimeout(() => this.attach(looking), RETRY_MS);
    };
    if (!looking) this.fitToFrame();
    else if (!(await this.followPane(turn))) return again();

    const { cols, rows } = this.terminal;
    const socket = openSocket(`/pty/${this.id}?cols=${cols}&rows=${rows}&passive=${+looking}`);
    let undrawn = 0;
    this.socket = socket;
    socket.binaryType = "arraybuffer";
    socket.onclose = ({ code }) => {
      this.outOfReach.value = code === TRY_LATER;
      again();
    };
    socket.onopen = () => this.transmit(`\0resize:${this.terminal.cols}:${this.terminal.rows}\n`);
    socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
      this.attached.value = true;
      this.outOfReach.value = false;
      undrawn += data.byteLength;
      // tmux draws the whole screen for a new viewer, so what cannot be kept up with is skipped.
      if (undrawn > MAX_UNDRAWN_BYTES) return again();
      this.terminal.write(new Uint8Array(data), () => {
        undrawn -= data.byteLength;
      });
    };
  }

  detach() {
    this.turn += 1;
    clearTimeout(this.timer);
    this.attached.value = false;
    if (!this.socket) return;
    this.socket.onclose = this.socket.onmessage = null;
    this.socket.close();
    this.socket = undefined;
  }

  dispose() {
    this.detach();
    clearTimeout(this.resizeTimer);
    this.observer.disconnect();
    this.terminal.dispose();
  }

  focus() {
    this.terminal.focus();
  }

  /** Keys go as bytes, so that nothing typed can be taken for a resize. */
  send(data: string | Uint8Array) {
    this.transmit(typeof data === "string" ? new TextEncoder().encode(data) : data);
  }

  screenText(): string {
    const { buffer, rows } = this.terminal;
    const line = (_: unknown, y: number) => buffer.active.getLine(y)?.translateToString(true);
    return Array.from({ length: rows }, line).join("\n").trimEnd();
  }

  private transmit(frame: string | Uint8Array) {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(frame);
  }

  private frameResized() {
    const { clientWidth: width, clientHeight: height } = this.frame;
    // A phone's keyboard only covers the top rows: the frame keeps the terminal at its bottom.
    const covered = isPhone.peek() && width === this.fitted.width && height <= this.fitted.height;
    if (!this.looking && !covered) this.fitToFrame();
  }

  private fitToFrame() {
    this.terminal.options.fontSize = isPhone.peek() ? PHONE_FONT_PX : DESK_FONT_PX;
    const size = this.fit.proposeDimensions();
    if (!size || !(size.cols >= MIN_COLS / 2)) return; // Hidden, not small.
    this.fitted = { width: this.frame.clientWidth, height: this.frame.clientHeight };
    this.terminal.resize(Math.max(size.cols, MIN_COLS), Math.max(size.rows, MIN_ROWS));
  }

  /** Keep to the pane's own size: tmux lets even a passive viewer set it when it is alone. */
  private async followPane(turn: number): Promise<boolean> {
    const pane = await fetchScreen(this.id).catch(() => undefined);
    if (turn !== this.turn) return false;
    this.timer = setTimeout(() => this.followPane(turn), FOLLOW_SIZE_EVERY_MS);
    if (!pane?.cols || !pane.rows) return false;
    const fitting = Math.floor(this.frame.clientWidth / pane.cols / CELL_WIDTH_EM);
    this.terminal.options.fontSize = Math.min(DESK_FONT_PX, Math.max(MIN_FONT_PX, fitting));
    this.terminal.resize(pane.cols, pane.rows);
    return true;
  }
}

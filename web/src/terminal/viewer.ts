// Connects one xterm.js to an agent's terminal or its shell, and manages its socket and its size.
import { signal } from "@preact/signals";
import { FitAddon } from "@xterm/addon-fit";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import { WebLinksAddon } from "@xterm/addon-web-links";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { api, call, openSocket, withId } from "../api/client";
import { isPhone } from "../state/device";
import { handleKeys, handleMouse, handleTouch } from "./input";
import { fetchScreen } from "./screen";

const TRY_LATER = 1013;
const ENDED = 4001;
const RETRY_MS = 1_000;
const RESIZE_AFTER_MS = 150;
const FOLLOW_SIZE_EVERY_MS = 2_000;
const MAX_UNDRAWN_BYTES = 4 * 1024 * 1024;
const [MIN_COLS, MIN_ROWS] = [40, 12]; // The server's minimum size.
const [MIN_FONT_PX, PHONE_FONT_PX, DESK_FONT_PX] = [9, 12, 13];
const CELL_WIDTH_EM = 0.61;

// What tmux prints in place of a screen when a starting agent's pane does not exist yet.
const NO_PANE_YET = /^(can't find session|no sessions|no server running|error connecting to)/;

// Agents pick their colours for a dark terminal, so it is dark in both themes.
const THEME = { background: "#0e1012", foreground: "#dfe2e5", selectionBackground: "#3b5a78" };

export class Viewer {
  readonly attached = signal(false);
  readonly outOfReach = signal(false);
  readonly shellHasEnded = signal(false);
  private readonly terminal: Terminal;
  private readonly fit = new FitAddon();
  private readonly observer: ResizeObserver;
  private socket?: WebSocket;
  private passive = false;
  private hasConnected = false;
  private fitted = { width: 0, height: 0 };
  private generation = 0;
  private timer?: number;
  private resizeTimer?: number;

  constructor(
    private readonly id: string,
    private readonly frame: HTMLElement,
    private readonly isShell: boolean,
  ) {
    const terminal = new Terminal({
      allowProposedApi: true,
      fontFamily: getComputedStyle(frame).getPropertyValue("--mono"),
      altClickMovesCursor: false,
      minimumContrastRatio: 4.5,
      scrollback: 0, // The agent and tmux keep the history, and get the wheel events.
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

  /** Connect, and reconnect whenever the socket closes. A `passive` viewer sets no size. */
  async attach(passive: boolean) {
    this.detach();
    const generation = this.generation;
    this.passive = passive;
    this.frame.classList.toggle("passive", passive);
    const again = () => {
      if (generation !== this.generation) return;
      this.detach();
      this.timer = setTimeout(() => this.attach(passive), RETRY_MS);
    };
    // Connecting wakes an agent, and this page may have missed that it went to sleep meanwhile.
    if (this.hasConnected && !this.isShell) {
      const session = await call(api.GET("/api/sessions/{id}", withId(this.id))).catch(() => {});
      if (!session || session.asleep || generation !== this.generation) return again();
    }
    this.hasConnected = true;
    if (!passive) this.fitToFrame();
    else if (!(await this.followPane(generation))) return again();

    const { cols, rows } = this.terminal;
    const query = `cols=${cols}&rows=${rows}&passive=${+passive}&shell=${+this.isShell}`;
    const socket = openSocket(`/pty/${this.id}?${query}`);
    let undrawn = 0;
    this.socket = socket;
    socket.binaryType = "arraybuffer";
    socket.onclose = ({ code }) => {
      this.outOfReach.value = code === TRY_LATER;
      this.shellHasEnded.value = this.isShell && code === ENDED;
      if (this.shellHasEnded.peek()) this.detach();
      else again();
    };
    socket.onopen = () => this.transmit(`\0resize:${this.terminal.cols}:${this.terminal.rows}\n`);
    socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
      const isFirst = !this.attached.peek();
      if (isFirst && NO_PANE_YET.test(new TextDecoder().decode(data))) return again();
      this.attached.value = true;
      this.outOfReach.value = this.shellHasEnded.value = false;
      undrawn += data.byteLength;
      // If rendering falls behind, reconnect. tmux redraws the whole screen for a new viewer.
      if (undrawn > MAX_UNDRAWN_BYTES) return again();
      this.terminal.write(new Uint8Array(data), () => {
        undrawn -= data.byteLength;
      });
    };
  }

  detach() {
    this.generation += 1;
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

  /** Keys are sent as binary, so that typed text cannot be mistaken for a resize message. */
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
    if (!this.passive && !covered) this.fitToFrame();
  }

  private fitToFrame() {
    this.terminal.options.fontSize = isPhone.peek() ? PHONE_FONT_PX : DESK_FONT_PX;
    const size = this.fit.proposeDimensions();
    if (!size || !(size.cols >= MIN_COLS / 2)) return; // A frame this narrow is hidden.
    this.fitted = { width: this.frame.clientWidth, height: this.frame.clientHeight };
    this.terminal.resize(Math.max(size.cols, MIN_COLS), Math.max(size.rows, MIN_ROWS));
  }

  /** Match the pane's size, because tmux lets even a passive viewer resize it when it is alone. */
  private async followPane(generation: number): Promise<boolean> {
    const pane = await fetchScreen(this.id).catch(() => undefined);
    if (generation !== this.generation) return false;
    this.timer = setTimeout(() => this.followPane(generation), FOLLOW_SIZE_EVERY_MS);
    if (!pane?.cols || !pane.rows) return false;
    const fitting = Math.floor(this.frame.clientWidth / pane.cols / CELL_WIDTH_EM);
    this.terminal.options.fontSize = Math.min(DESK_FONT_PX, Math.max(MIN_FONT_PX, fitting));
    this.terminal.resize(pane.cols, pane.rows);
    return true;
  }
}

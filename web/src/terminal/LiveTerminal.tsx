import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useCommands } from "../keys/commands";
import { isPhone, isVisible } from "../state/device";
import { connections } from "../state/stream";
import { KeyBar } from "./KeyBar";
import { Viewer } from "./viewer";

interface Props {
  id: string;
  /** Show the session's shell instead of its agent. A shell always takes its viewer's size. */
  isShell?: boolean;
  /** What to show above the last screen of a shell that has ended. */
  whenEnded?: ComponentChildren;
}

export function LiveTerminal({ id, isShell = false, whenEnded }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const [viewer, setViewer] = useState<Viewer>();
  const [passive, setPassive] = useState(isPhone.value && !isShell);
  const shown = isVisible.value;
  const connection = connections.value;
  const hasEnded = viewer?.shellHasEnded.value;

  useLayoutEffect(() => {
    const made = new Viewer(id, frame.current as HTMLElement, isShell);
    setViewer(made);
    return () => made.dispose();
  }, [id, isShell]);

  // A hidden tab disconnects, so that it neither sets the size nor holds a sub-agent's request.
  useEffect(() => {
    if (!shown) return;
    viewer?.attach(passive);
    return () => viewer?.detach();
  }, [viewer, passive, shown, connection]);

  function type() {
    setPassive(false);
    viewer?.focus();
  }

  const label = `Type in the ${isShell ? "shell" : "terminal"}`;
  // This needs confirmation, or the rest of a typed word that starts with T could answer a dialog.
  useCommands([{ label, keys: "t", confirm: true, run: type }]);

  return (
    <section
      class="terminal-panel"
      aria-label={isShell ? "Shell" : "Terminal"}
      aria-busy={!viewer?.attached.value && !hasEnded}
    >
      {hasEnded && whenEnded}
      {isPhone.value && !isShell && (
        <p class="terminal-mode">
          <span class="grow">
            {passive ? "Only looking: its size is kept." : "Sized to this screen."}
          </span>
          <button type="button" onClick={() => setPassive(!passive)}>
            {passive ? "Fit to this screen" : "Only look"}
          </button>
        </p>
      )}
      <div class="terminal-frame" ref={frame} />
      {viewer && !viewer.attached.value && !hasEnded && (
        <p class="terminal-hint connecting">
          {viewer.outOfReach.value ? "Its terminal is out of reach. Trying again…" : "Connecting…"}
        </p>
      )}
      {!isPhone.value && <p class="terminal-hint leave">Ctrl+] leaves the terminal</p>}
      {isPhone.value && viewer && <KeyBar viewer={viewer} onType={type} />}
    </section>
  );
}

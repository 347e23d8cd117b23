import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useCommands } from "../keys/commands";
import { isPhone, isVisible } from "../state/device";
import { connections } from "../state/stream";
import { KeyBar } from "./KeyBar";
import { Viewer } from "./viewer";

export function LiveTerminal({ id }: { id: string }) {
  const frame = useRef<HTMLDivElement>(null);
  const [viewer, setViewer] = useState<Viewer>();
  const [looking, setLooking] = useState(isPhone.value);
  const shown = isVisible.value;
  const connection = connections.value;

  useLayoutEffect(() => {
    const made = new Viewer(id, frame.current as HTMLElement);
    setViewer(made);
    return () => made.dispose();
  }, [id]);

  // A hidden tab lets go, so that it holds neither the size nor a sub-agent's request.
  useEffect(() => {
    if (!shown) return;
    viewer?.attach(looking);
    return () => viewer?.detach();
  }, [viewer, looking, shown, connection]);

  function type() {
    setLooking(false);
    viewer?.focus();
  }

  // The rest of a word that starts with T could answer a dialog that opens there later.
  useCommands([{ label: "Type in the terminal", keys: "t", confirm: true, run: type }]);

  return (
    <section class="terminal-panel" aria-label="Terminal" aria-busy={!viewer?.attached.value}>
      {isPhone.value && (
        <p class="terminal-mode">
          <span class="grow">
            {looking ? "Only looking: its size is kept." : "Sized to this screen."}
          </span>
          <button type="button" onClick={() => setLooking(!looking)}>
            {looking ? "Fit to this screen" : "Only look"}
          </button>
        </p>
      )}
      <div class="terminal-frame" ref={frame} />
      {viewer && !viewer.attached.value && (
        <p class="terminal-hint connecting">
          {viewer.outOfReach.value ? "Its terminal is out of reach. Trying again…" : "Connecting…"}
        </p>
      )}
      {!isPhone.value && <p class="terminal-hint leave">Ctrl+] leaves the terminal</p>}
      {isPhone.value && viewer && <KeyBar viewer={viewer} onType={type} />}
    </section>
  );
}

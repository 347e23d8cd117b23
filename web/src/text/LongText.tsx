import { useState } from "preact/hooks";
import { count } from "./format";
import { Exact, hasInvisible } from "./visible";

const FIRST_CHARS = 3_000;
const FIRST_LINES = 24;
const STEP_CHARS = 50_000;

/** Verbatim text. If it is long, the rest is counted and revealed in steps. */
export function LongText({ text, warn }: { text: string; warn?: boolean }) {
  const [steps, setSteps] = useState(0);
  const shown = steps
    ? text.slice(0, steps * STEP_CHARS)
    : text.slice(0, FIRST_CHARS).split("\n", FIRST_LINES).join("\n");
  const rest = text.length - shown.length;
  return (
    <div class="code">
      <pre>
        <Exact text={shown} />
      </pre>
      {warn && hasInvisible(text) && (
        <p class="code-note">
          This holds invisible or direction-changing characters, marked ‹U+…›.
        </p>
      )}
      {rest > 0 && (
        <Shortened
          missing={count(rest, "more character")}
          isLastStep={text.length <= (steps + 1) * STEP_CHARS}
          onMore={() => setSteps(steps + 1)}
        />
      )}
    </div>
  );
}

export function Shortened(props: { missing: string; isLastStep: boolean; onMore(): void }) {
  return (
    <p class="code-note">
      Shortened: {props.missing} not shown.{" "}
      <button type="button" class="link" onClick={props.onMore}>
        {props.isLastStep ? "Show all" : "Show more"}
      </button>
    </p>
  );
}

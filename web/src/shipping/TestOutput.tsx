import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Landing } from "../api/types";
import { visible } from "../text/visible";
import { useFetched } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { failureLines } from "./failure-lines";

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's colours
const COLOURS = /\x1b\[[\d;]*[mK]/g;

export const plainOutput = (output: string) => visible(output.replace(COLOURS, ""));

/** What a landing's tests printed. A failed landing shows its failure without being asked. */
export function TestOutput({ landing: { id, state, updatedAt } }: { landing: Landing }) {
  const [showsAll, setShowsAll] = useState(false);
  const isWanted = showsAll || state === "failed";
  const { data, problem, reload } = useFetched(`${id} ${isWanted}`, async () =>
    isWanted ? call(api.GET("/api/landings/{id}", withId(id))) : undefined,
  );
  useEffect(() => {
    if (data) reload();
  }, [updatedAt]);
  const output = plainOutput(data?.output ?? "");

  return (
    <div class="test-output">
      <Problem text={problem} />
      {output && !showsAll && <pre class="code">{failureLines(output).join("\n")}</pre>}
      <button
        type="button"
        class="link"
        aria-expanded={showsAll}
        onClick={() => setShowsAll(!showsAll)}
      >
        Test output
      </button>
      {data && showsAll && !output && <p class="muted">No test printed anything.</p>}
      {output && showsAll && <WholeOutput text={output} />}
    </div>
  );
}

/** A command's output, scrolled to its end. */
export function WholeOutput({ text }: { text: string }) {
  const ref = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => ref.current?.scrollTo(0, ref.current.scrollHeight), [text]);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <pre class="code whole" ref={ref} tabIndex={0}>
      {text}
    </pre>
  );
}

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Landing } from "../api/types";
import { sessions } from "../state/sessions";
import { isQueued, landings } from "../state/shipping";
import { times } from "../text/format";
import { visible } from "../text/visible";
import { useAction, useFetched } from "../ui/hooks";
import { Problem, Sentence } from "../ui/parts";
import { Box } from "./Box";
import { FileNames } from "./Collisions";
import { landingAppearance } from "./marks";

function progressOf(landing: Landing) {
  const { state, repoPath, baseBranch, round, method, commit } = landing;
  const sentBack = round ? `Sent back ${times(round)}.` : "";
  if (landing.withAgent) {
    const waits = sessions.value.get(landing.sessionId)?.queuedMessages;
    const delay = waits ? "A message still waits for the agent." : "";
    return `${sentBack} ${delay} It is tried again when the agent has answered, unless you give it a new prompt first.`;
  }
  if (state === "landed")
    return `${method === "squash" ? "Squashed" : "Merged"} as \`${commit?.slice(0, 8)}\`. ${sentBack}`;
  if (state === "testing") return `Merged in a scratch checkout. ${sentBack}`;
  if (state !== "queued") return sentBack;
  const ahead = landings.value
    .filter((l) => isQueued(l) && l.repoPath === repoPath && l.baseBranch === baseBranch)
    .indexOf(landing);
  return `${ahead > 0 ? `${ahead} ahead of it.` : "It is next."} ${sentBack}`;
}

interface Props {
  landing: Landing;
  label: string;
  title: ComponentChildren;
}

export function LandingBox({ landing, label, title }: Props) {
  const { run, busy, problem } = useAction();
  const [showing, setShowing] = useState(false);
  const cancel = () => run(() => call(api.DELETE("/api/landings/{id}", withId(landing.id))));
  const progress = progressOf(landing);
  const tested = landing.state === "failed" || landing.state === "landed";
  return (
    <Box
      label={label}
      appearance={landingAppearance(landing)}
      title={title}
      since={landing.updatedAt}
    >
      {landing.note && (
        <p>
          <Sentence text={landing.note} />
        </p>
      )}
      {landing.files.length > 0 && (
        <p>
          {landing.state === "waiting" ? "In the way: " : "In conflict: "}
          <FileNames files={landing.files} />
        </p>
      )}
      <div class="actions">
        <span class="muted progress">
          <Sentence text={progress} />
        </span>
        <span class="row">
          {tested && (
            <button
              type="button"
              class="quiet"
              aria-expanded={showing}
              onClick={() => setShowing(!showing)}
            >
              Test output
            </button>
          )}
          {(isQueued(landing) || landing.withAgent) && (
            <button type="button" class="quiet" disabled={busy} onClick={cancel}>
              Cancel
            </button>
          )}
        </span>{" "}
      </div>
      {showing && tested && <Output landing={landing} />}
      <Problem text={problem} />
    </Box>
  );
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's colours
const COLOURS = /\x1b\[[\d;]*[mK]/g;

function Output({ landing: { id, updatedAt } }: { landing: Landing }) {
  const { data, problem } = useFetched(`${id}@${updatedAt}`, () =>
    call(api.GET("/api/landings/{id}", withId(id))),
  );
  const end = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => end.current?.scrollTo(0, end.current.scrollHeight), [data?.output]);
  if (!data) return <Problem text={problem} />;
  if (!data.output) return <p class="muted">No test printed anything.</p>;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <pre class="code output" ref={end} tabIndex={0}>
      {visible(data.output.replace(COLOURS, ""))}
    </pre>
  );
}

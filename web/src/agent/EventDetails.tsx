import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, call } from "../api/client";
import type { Session } from "../api/types";
import { Call } from "../needs/Call";
import { RULES_PATH } from "../rules/useRules";
import { Fields } from "../text/Fields";
import { LongText } from "../text/LongText";
import { visible } from "../text/visible";
import { useFetched } from "../ui/hooks";
import { Problem } from "../ui/parts";

/** The whole of one event, and on request the event as the agent's CLI reported it. */
export function EventDetails({ session, seq }: { session: Session; seq: number }) {
  const [showsOriginal, setShowsOriginal] = useState(false);
  const path = { id: session.id, seq };
  const { data, problem } = useFetched(`${session.id}/${seq}`, () =>
    call(api.GET("/api/sessions/{id}/events/{seq}", { params: { path } })),
  );
  const { call: made, text, output, error } = data?.display ?? {};
  const sentence = (data?.event === "Rule" || data?.event === "Sleep") && data.summary;
  const isPlain = !(made || text || output || error || sentence);
  return (
    <div class="step-payload stack">
      <Problem text={problem} />
      {made && <Call display={made} workspace={session.worktreePath} existing={null} />}
      {text && <LongText text={text} />}
      {sentence && <LongText text={sentence} />}
      {data?.event === "Rule" && (
        <p>
          <Link href={RULES_PATH}>See your rules</Link>
        </p>
      )}
      <Fields of={{ ...(output && { Result: output }), ...(error && { Error: error }) }} />
      {data && !isPlain && !sentence && (
        <p>
          <button
            type="button"
            class="link"
            aria-expanded={showsOriginal}
            onClick={() => setShowsOriginal(!showsOriginal)}
          >
            Original event ({visible(data.event)})
          </button>
        </p>
      )}
      {data && (isPlain || showsOriginal) && <Fields of={data.payload} />}
    </div>
  );
}

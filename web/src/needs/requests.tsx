// The body of a card, for each kind of request but questions and hosts.

import { useContext, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { asText } from "../api/json";
import type { Session } from "../api/types";
import { PlanReview } from "../shipping/Findings";
import { TestOutput } from "../shipping/TestOutput";
import { pathOf } from "../state/sessions";
import { lastLandings } from "../state/shipping";
import { Fields } from "../text/Fields";
import { LongText } from "../text/LongText";
import { Markdown } from "../text/Markdown";
import { visible } from "../text/visible";
import { Sentence } from "../ui/parts";
import { AlwaysAllow, AlwaysButton } from "./AlwaysAllow";
import { Call } from "./Call";
import {
  Choice,
  Decision,
  digitFor,
  Locked,
  Recipients,
  type RequestProps,
  useAll,
} from "./controls";
import { isWrite, useExistingFile } from "./Overwrite";

/** Shepherd's own questions have a topic. These quote a command to approve, or an agent's words. */
const VERBATIM_TOPICS = ["test command", "run command", "task"];
const MAX_PROSE_CHARS = 1_000;

function Allow({ answer, label = "Allow" }: Pick<RequestProps, "answer"> & { label?: string }) {
  return (
    <Choice hotkey="a" variant="primary" onChoose={() => answer({ decision: "allow" })}>
      {label + useAll()}
    </Choice>
  );
}

export function Permission({ session, request, answer }: RequestProps) {
  const existing = useExistingFile(request);
  const locked = useContext(Locked) || (isWrite(request) && !existing);
  const all = useAll();
  const recipients = useContext(Recipients);
  // This belongs to certain requests, since a card can go on to show later ones that are the same.
  const [ruleFor, setRuleFor] = useState<string[]>([]);
  const remember =
    request.accepts.includes("remember") && (() => answer({ decision: "allow", remember: true }));
  return (
    <Locked.Provider value={locked}>
      <Call display={request.display} workspace={session.worktreePath} existing={existing} />
      {ruleFor.some((id) => recipients.includes(id)) ? (
        <AlwaysAllow
          session={session}
          request={request}
          answer={answer}
          remember={remember}
          onClose={() => setRuleFor([])}
        />
      ) : (
        <Decision answer={answer}>
          <Allow answer={answer} />
          {request.rulePatterns?.length ? (
            <AlwaysButton patterns={request.rulePatterns} onChoose={() => setRuleFor(recipients)} />
          ) : (
            remember && (
              <Choice hotkey="s" onChoose={remember}>
                {all ? `Allow${all} for their sessions` : "Allow for this session"}
              </Choice>
            )
          )}
        </Decision>
      )}
    </Locked.Provider>
  );
}

export function Plan({ request, answer }: RequestProps<"plan">) {
  return (
    <>
      <div class="plan">
        <Markdown text={request.display.plan || request.summary} />
      </div>
      <PlanReview review={request.input.review} />
      <Fields of={request.display.fields} />
      <Decision answer={answer} deny="Reject" withReason="Ask for changes">
        <Allow answer={answer} label="Approve" />
        {request.accepts.includes("permissionMode") && (
          <Choice
            hotkey="s"
            onChoose={() => answer({ decision: "allow", permissionMode: "acceptEdits" })}
          >
            Approve and accept edits
          </Choice>
        )}
      </Decision>
    </>
  );
}

/** What the terminal shows, with its own options. */
export function Dialog({ session, request, answer }: RequestProps<"dialog">) {
  const { input, kind, summary, display } = request;
  const { options, plan } = display;
  const title = display.title || summary;
  const text = display.text.trim();
  const rest = text.startsWith(title) ? text.slice(title.length).replace(/^\n+/, "") : text;
  const isExplanation = Boolean(input.topic) && !VERBATIM_TOPICS.includes(asText(input.topic));
  return (
    <>
      <p class="ask">
        {isExplanation ? <Sentence text={title.slice(0, 200)} /> : visible(title.slice(0, 200))}
        {title.length > 200 && "…"}
      </p>
      {plan ? (
        <div class="plan">
          <Markdown text={plan} />
        </div>
      ) : input.topic === "landing" ? (
        <LandingText session={session} text={rest} />
      ) : isExplanation ? (
        <Explanation text={rest} />
      ) : (
        rest && <LongText text={rest} warn />
      )}
      <PlanReview review={input.review} />
      {input.topic === "task" && <Decision answer={answer} deny={null} withReason="Reply" />}
      <div class="options">
        {options.map((option, n) => (
          <Choice
            key={n}
            hotkey={digitFor(n)}
            variant="option"
            onChoose={() => answer({ option: n + 1 })}
          >
            <span class="grow">{visible(option)}</span>
          </Choice>
        ))}
      </div>
      {request.terminalOnly ? (
        <p>
          <Link href={`${pathOf(session)}/terminal`}>Answer this in its terminal</Link>
        </p>
      ) : (
        (options.length === 0 || kind !== "dialog") && (
          <Decision answer={answer} deny={kind === "dialog" ? "Dismiss" : "Deny"}>
            {options.length === 0 && <Allow answer={answer} />}
          </Decision>
        )
      )}
    </>
  );
}

/** Shepherd explains in the first paragraph. What follows is quoted output, so it stays verbatim. */
function Explanation({ text }: { text: string }) {
  const [first = ""] = text.split("\n\n", 1);
  const prose = first.length <= MAX_PROSE_CHARS ? first : "";
  const quoted = text.slice(prose.length).replace(/^\n+/, "");
  return (
    <>
      {prose && (
        <p class="finding">
          <Sentence text={prose} />
        </p>
      )}
      {quoted && <LongText text={quoted} warn />}
    </>
  );
}

/** The text of a failed landing ends with its test output, in which the failure is hard to find. */
function LandingText({ session, text }: { session: Session; text: string }) {
  const landing = lastLandings.value.get(session.id);
  if (landing?.state !== "failed" || !landing.note || !text.startsWith(`${landing.note}\n\n`)) {
    return <Explanation text={text} />;
  }
  return (
    <>
      <p class="finding">
        <Sentence text={landing.note} />
      </p>
      <TestOutput landing={landing} />
    </>
  );
}

export function Unknown({ request, answer }: RequestProps) {
  return (
    <>
      <p class="ask">{visible(request.summary)}</p>
      <Fields of={request.input} />
      <Decision answer={answer}>
        <Allow answer={answer} />
      </Decision>
    </>
  );
}

import { Check } from "lucide-preact";
import { useState } from "preact/hooks";
import { requestDraftOf } from "../state/drafts";
import { LongText } from "../text/LongText";
import { visible } from "../text/visible";
import { Choice, digitFor, type RequestProps } from "./controls";

const MAX_LISTED = 50;
const MAX_CHARS = 4_000;

interface Reply {
  picked: string[];
  typed: string;
}

const NO_REPLY: Reply = { picked: [], typed: "" };
const NO_REPLIES: Reply[] = [];

const prose = (text: string) =>
  visible(text.slice(0, MAX_CHARS)) + (text.length > MAX_CHARS ? "…" : "");

/** A single-choice question takes one tap. Otherwise the answers are filled in and then sent. */
export function Question({ request, answer }: RequestProps<"question">) {
  const questions = request.display.questions.slice(0, MAX_LISTED).map((asked) => ({
    text: asked.question,
    several: asked.multiSelect,
    options: asked.options.slice(0, MAX_LISTED),
  }));
  const draft = requestDraftOf(request.id, "replies", NO_REPLIES);
  const replies = questions.map((_, n) => draft.value[n] ?? NO_REPLY);
  const answerTexts = replies.map(({ picked, typed }) =>
    [...picked, typed.trim()].filter(Boolean).join(", "),
  );
  const oneTap = questions.length === 1 && !questions[0]?.several;
  const complete = answerTexts.length > 0 && answerTexts.every(Boolean);
  // Digit keys go to the first unanswered question, but stay on a multiple-choice one.
  const [touched, setTouched] = useState(0);
  const keyed = questions[touched]?.several ? touched : Math.max(0, answerTexts.indexOf(""));

  const send = (texts: string[]) =>
    answer({ answers: Object.fromEntries(questions.map((q, n) => [q.text, texts[n] ?? ""])) });

  function reply(index: number, next: Reply) {
    draft.value = replies.with(index, next);
    setTouched(questions[index]?.several ? index : Math.min(index + 1, questions.length - 1));
  }

  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (complete) send(answerTexts);
      }}
    >
      {questions.map(({ text, several, options }, index) => {
        const { picked, typed } = replies[index] ?? NO_REPLY;
        function pick(label: string) {
          const others = picked.filter((other) => other !== label);
          if (oneTap) send([label]);
          else if (!several) reply(index, { picked: [label], typed: "" });
          else
            reply(index, { picked: picked.includes(label) ? others : [...others, label], typed });
        }
        return (
          <fieldset key={index} class="options">
            <legend class="ask">
              {prose(text)} {several && <span class="muted">Choose any.</span>}
            </legend>
            {options.map(({ label, description, preview }, n) => {
              return (
                <div key={n}>
                  <Choice
                    variant="option"
                    hotkey={index === keyed ? digitFor(n) : undefined}
                    harmless={!oneTap}
                    pressed={oneTap ? undefined : picked.includes(label)}
                    onChoose={() => pick(label)}
                  >
                    {!oneTap && (
                      <span class={several ? "tick" : "tick round"}>
                        <Check />
                      </span>
                    )}
                    <span class="grow">
                      {prose(label)} <span class="muted">{prose(description)}</span>
                    </span>
                  </Choice>
                  {preview && <LongText text={preview} />}
                </div>
              );
            })}
            <input
              aria-label={`Your own answer to: ${prose(text)}`}
              placeholder="Or your own answer"
              value={typed}
              onInput={(event) =>
                reply(index, { picked: several ? picked : [], typed: event.currentTarget.value })
              }
            />
          </fieldset>
        );
      })}
      <div class="actions">
        {(!oneTap || complete) && (
          <button type="submit" class="primary" data-key="a" data-confirm disabled={!complete}>
            Answer
          </button>
        )}
        <Choice hotkey="d" variant="quiet" onChoose={() => answer({ decision: "deny" })}>
          Decline to answer
        </Choice>
      </div>
    </form>
  );
}

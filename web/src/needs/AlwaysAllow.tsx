// Allows a request, and makes rules that allow similar ones.
import { ChevronDown } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Answer } from "../api/types";
import { Exact, visible } from "../text/visible";
import { focusOnMount } from "../ui/hooks";
import { LITERAL } from "../ui/Select";
import { Choice, digitFor, type RequestProps, useAll, useCardDraft } from "./controls";

/** It only opens `AlwaysAllow`, which shows each pattern in full. */
export function AlwaysButton({ patterns, onChoose }: { patterns: string[]; onChoose(): void }) {
  const [first = "", ...rest] = patterns;
  return (
    <Choice hotkey="s" variant="always" harmless onChoose={onChoose}>
      Always allow <code class="clip">{visible(first.replace(/^Bash\((.*)\)$/, "$1"))}</code>
      {rest.length > 0 && ` +${rest.length}`}
      <ChevronDown />
    </Choice>
  );
}

interface Props extends Omit<RequestProps, "act"> {
  /** Allows only exactly the same again, without a rule. */
  remember: false | (() => void);
  onClose(): void;
}

export function AlwaysAllow({ session, request, answer, remember, onClose }: Props) {
  const box = useRef<HTMLFieldSetElement>(null);
  const [draft, setDraft] = useCardDraft<string | null>("patterns", null);
  const [isEditing, setEditing] = useState(false);
  const isShared = Boolean(useAll());
  const text = draft ?? request.rulePatterns.join("\n");
  const patterns = text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  const scopes: [Answer["always"], string][] = [
    ["session", isShared ? "For these agents" : "For this agent"],
    ["repo", "In this repo"],
    ["everywhere", "Everywhere"],
  ];

  // The button that had the focus is gone, and the card's keys must go on working.
  const focusCard = () =>
    box.current?.closest<HTMLElement>("[data-item]")?.focus({ preventScroll: true });
  useLayoutEffect(focusCard, []);

  function close() {
    setDraft(null);
    focusCard();
    onClose();
  }

  return (
    <fieldset class="always-allow stack" ref={box}>
      <legend>Allow this, and always allow</legend>
      {isEditing ? (
        <textarea
          ref={focusOnMount}
          rows={patterns.length + 1}
          aria-label="Patterns, one on each line"
          {...LITERAL}
          value={text}
          onInput={(event) => setDraft(event.currentTarget.value)}
        />
      ) : (
        <div class="row">
          <ul class="grow" aria-label="Patterns">
            {patterns.map((pattern, n) => (
              <li key={n}>
                <code>
                  <Exact text={pattern} />
                </code>
              </li>
            ))}
          </ul>
          <Choice hotkey="e" variant="quiet" harmless onChoose={() => setEditing(true)}>
            Edit
          </Choice>
        </div>
      )}
      {patterns.length === 0 ? (
        <p class="muted">
          Write a pattern, such as <code>Bash(pytest *)</code>.
        </p>
      ) : (
        <div class="actions scopes">
          {scopes.map(
            ([always, label], n) =>
              (always !== "repo" || session.repoPath) && (
                <Choice
                  key={always}
                  hotkey={digitFor(n)}
                  onChoose={() => answer({ decision: "allow", always, patterns })}
                >
                  {label}
                </Choice>
              ),
          )}
        </div>
      )}
      <div class="actions others">
        {remember && (
          <Choice hotkey="s" variant="quiet" onChoose={remember}>
            Only this {request.display.type === "edit" ? "file" : "exact request"}, for{" "}
            {isShared ? "their sessions" : "this session"}
          </Choice>
        )}
        <button type="button" class="quiet" onClick={close}>
          Cancel
        </button>
      </div>
    </fieldset>
  );
}

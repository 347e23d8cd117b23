// The buttons that cards share.
import { type ComponentChildren, createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import type { AgentRequest, Answer, Display, Session } from "../api/types";
import { KeyHint, MOD } from "../keys/Keys";
import { submitOnModEnter } from "../keys/keyboard";
import { requestDraftOf } from "../state/drafts";
import { focusOnMount } from "../ui/hooks";
import { useSteady } from "../ui/steady";

export interface RequestProps<Type extends Display["type"] = Display["type"]> {
  session: Session;
  request: AgentRequest & { display: { type: Type } };
  answer(answer: Answer): void;
  /** For an answer that needs other API calls. */
  act(action: () => Promise<unknown>): void;
}

/** True while a card is disabled, because an answer is being sent or the card is still loading. */
export const Locked = createContext(false);

/** The ids of the requests that a card answers. */
export const Recipients = createContext<string[]>([]);

/** What is typed on a card is kept for each of its requests, since any may be answered elsewhere. */
export function useCardDraft<T>(field: string, empty: T) {
  const drafts = useContext(Recipients).map((id) => requestDraftOf(id, field, empty));
  function set(value: T) {
    for (const draft of drafts) draft.value = value;
  }
  return [drafts.find(({ value }) => value !== empty)?.value ?? empty, set] as const;
}

/** What follows the verb on a button that answers several requests, as in "Allow all 3". */
export function useAll() {
  const { length } = useContext(Recipients);
  return length > 2 ? ` all ${length}` : length === 2 ? " both" : "";
}

interface ChoiceProps {
  hotkey?: string;
  variant?: string;
  pressed?: boolean;
  /** It sends nothing, so its key needs no confirmation, and it works even if it has just moved. */
  harmless?: boolean;
  onChoose(): void;
  children: ComponentChildren;
}

/** A change of recipients makes a new button, which waits again and loses a key's selection. */
export function Choice(props: ChoiceProps) {
  const recipients = useContext(Recipients);
  return <SteadyButton key={props.harmless || recipients.join()} {...props} />;
}

function SteadyButton({ hotkey, variant, pressed, harmless, onChoose, children }: ChoiceProps) {
  const { ref, steady } = useSteady<HTMLButtonElement>();
  const locked = useContext(Locked) || !(steady || harmless);
  return (
    <button
      ref={ref}
      type="button"
      class={variant}
      data-key={hotkey}
      data-confirm={!harmless || undefined}
      aria-keyshortcuts={hotkey}
      aria-pressed={pressed}
      aria-disabled={locked}
      onClick={() => locked || onChoose()}
    >
      {children}
      {hotkey && <KeyHint keys={hotkey} />}
    </button>
  );
}

export const digitFor = (index: number) => (index < 9 ? String(index + 1) : undefined);

const NO_REASON = { isOpen: false, text: "" };

interface DecisionProps extends Pick<RequestProps, "answer"> {
  /** Null where the card's own options already have a plain no. */
  deny?: string | null;
  withReason?: string;
  children?: ComponentChildren;
}

/** The given buttons that allow, followed by the two that deny. */
export function Decision({
  answer,
  deny = "Deny",
  withReason = "Deny with a reason",
  children,
}: DecisionProps) {
  const [{ isOpen, text: reason }, setDraft] = useCardDraft("reason", NO_REASON);
  // A reason from an earlier visit, or from another tab, must not take the focus.
  const [openedHere, setOpenedHere] = useState(false);
  const all = useAll();

  function setOpen(isOpen: boolean) {
    setDraft({ isOpen, text: reason });
    setOpenedHere(isOpen);
  }

  if (!isOpen) {
    return (
      <div class="actions">
        {children}
        {deny && (
          <Choice hotkey="d" onChoose={() => answer({ decision: "deny" })}>
            {deny + all}
          </Choice>
        )}
        <Choice hotkey="r" variant="quiet" harmless onChoose={() => setOpen(true)}>
          {withReason}…
        </Choice>
      </div>
    );
  }
  return (
    <form
      class="stack"
      onKeyDown={submitOnModEnter}
      onSubmit={(event) => {
        event.preventDefault();
        if (deny || reason.trim())
          answer({ decision: "deny", message: reason.trim() || undefined });
      }}
    >
      <textarea
        ref={openedHere ? focusOnMount : undefined}
        rows={2}
        aria-label="Reason"
        placeholder="Tell the agent what to do instead"
        value={reason}
        onInput={(event) => setDraft({ isOpen, text: event.currentTarget.value })}
        onKeyDown={(event) => event.key === "Escape" && setOpen(false)}
      />
      <div class="actions">
        <button type="submit" class="primary">
          {deny ? `${deny}${all} and send` : "Send"} <KeyHint keys={`${MOD} Enter`} />
        </button>
        <button type="button" class="quiet" onClick={() => setOpen(false)}>
          Cancel
        </button>
      </div>
    </form>
  );
}

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Schemas, Session } from "../api/types";
import { moment } from "../text/format";
import { Markdown } from "../text/Markdown";
import { visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { memo } from "../ui/memo";
import { Empty, Problem } from "../ui/parts";
import { OutcomeIcon } from "./Outcome";
import { type Item, useTranscript } from "./useTranscript";

const NEAR_END_PX = 60;

export function Conversation({ session }: { session: Session }) {
  const { page, problem, loadEarlier } = useTranscript(session.id);
  const earlier = useAction();
  const panel = useRef<HTMLElement>(null);
  const fromEnd = useRef(0);

  function keepPlace() {
    const box = panel.current;
    if (box) box.scrollTop = box.scrollHeight - box.clientHeight - fromEnd.current;
  }

  function followEnd() {
    if (fromEnd.current < NEAR_END_PX) keepPlace();
  }

  useLayoutEffect(keepPlace, [page?.start]);
  useLayoutEffect(followEnd, [page?.end]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(followEnd);
    if (panel.current) observer.observe(panel.current);
    return () => observer.disconnect();
  }, []);

  return (
    <section
      class="panel"
      aria-label="Conversation"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      ref={panel}
      onScroll={({ currentTarget: box }) => {
        fromEnd.current = box.scrollHeight - box.clientHeight - box.scrollTop;
      }}
    >
      <div class="conversation">
        {page && page.start > 0 && (
          <button type="button" disabled={earlier.busy} onClick={() => earlier.run(loadEarlier)}>
            Show earlier
          </button>
        )}
        <Problem text={earlier.problem} />
        {page?.items.map((item) => (
          <Turn key={item.id} item={item} outcome={page.outcomes[item.toolUseId ?? ""]} />
        ))}
        {page?.items.length === 0 && <Empty title="Nothing has been said yet" />}
        <Problem text={problem} />
      </div>
    </section>
  );
}

const Turn = memo(({ item, outcome }: { item: Item; outcome?: Schemas["CallOutcome"] }) => {
  return (
    <div class={`turn ${item.role}`} title={item.at ? moment(item.at) : undefined}>
      {item.role === "tool" && <OutcomeIcon outcome={outcome?.status ?? "open"} />}
      {item.role === "assistant" ? (
        <Markdown text={item.text} />
      ) : (
        <p>
          {visible(item.text)}
          {outcome?.error && (
            <span class="tone-failed">
              <br />
              {visible(outcome.error.slice(0, 300))}
            </span>
          )}
        </p>
      )}
      {item.truncated && <p class="muted">Shortened. The terminal has the rest.</p>}
    </div>
  );
});

import { Fragment } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { api, call } from "../api/client";
import type { Schemas, Session } from "../api/types";
import { CheckpointBar } from "../checkpoints/CheckpointBar";
import { checkpointsByItem } from "../checkpoints/placing";
import { useCheckpoints } from "../checkpoints/useCheckpoints";
import { moment } from "../text/format";
import { Markdown } from "../text/Markdown";
import { visible } from "../text/visible";
import { FetchedImage } from "../ui/FetchedImage";
import { useAction } from "../ui/hooks";
import { memo } from "../ui/memo";
import { Empty, Problem } from "../ui/parts";
import { OutcomeIcon } from "./Outcome";
import { type Item, useTranscript } from "./useTranscript";

const NEAR_END_PX = 60;
// An agent's CLI writes a label where each image was pasted. One within a sentence is part of it.
const LEADING_IMAGE_LABELS = /^(\[Image #\d+\]\s*)+/;

export function Conversation({ session }: { session: Session }) {
  const { pages, problem, loadEarlier } = useTranscript(session.id);
  const [first, last] = [pages[0], pages.at(-1)];
  const { checkpoints } = useCheckpoints(session);
  const turnEnds = useMemo(() => checkpointsByItem(pages, checkpoints), [pages, checkpoints]);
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

  useLayoutEffect(keepPlace, [first?.conversationId, first?.start]);
  useLayoutEffect(followEnd, [last?.end, checkpoints]);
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
        {first && (first.start > 0 || first.previousId) && (
          <button type="button" disabled={earlier.busy} onClick={() => earlier.run(loadEarlier)}>
            {first.start > 0 ? "Show earlier" : "Show the previous conversation"}
          </button>
        )}
        <Problem text={earlier.problem} />
        {pages.map(({ conversationId, items, outcomes }, n) => (
          <Fragment key={conversationId}>
            {n > 0 && <p class="conversation-start">A new conversation starts here</p>}
            {items.map((item) => {
              const ended = turnEnds.get(item);
              return (
                <Fragment key={item.id}>
                  <Turn
                    id={session.id}
                    conversation={conversationId ?? ""}
                    item={item}
                    outcome={outcomes[item.toolUseId ?? ""]}
                  />
                  {ended && <CheckpointBar session={session} checkpoint={ended} />}
                </Fragment>
              );
            })}
          </Fragment>
        ))}
        {pages.length === 1 && first?.items.length === 0 && (
          <Empty title="Nothing has been said yet" />
        )}
        <Problem text={problem} />
      </div>
    </section>
  );
}

interface TurnProps {
  id: string;
  conversation: string;
  item: Item;
  outcome?: Schemas["CallOutcome"];
}

const Turn = memo(({ id, conversation, item, outcome }: TurnProps) => {
  return (
    <div class={`turn ${item.role}`} title={item.at ? moment(item.at) : undefined}>
      {item.role === "tool" && <OutcomeIcon outcome={outcome?.status ?? "open"} />}
      {item.images && (
        <div class="row wrap">
          {item.images.map((imageId, n) => (
            <SentImage
              key={imageId}
              id={id}
              conversation={conversation}
              imageId={imageId}
              number={n + 1}
            />
          ))}
        </div>
      )}
      {item.role === "assistant" ? (
        <Markdown text={item.text} />
      ) : (
        <p>
          {visible(item.images ? item.text.replace(LEADING_IMAGE_LABELS, "") : item.text)}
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

function SentImage(props: { id: string; conversation: string; imageId: string; number: number }) {
  const { id, conversation, imageId, number } = props;
  const [enlarged, setEnlarged] = useState(false);
  const params = { path: { id, imageId }, query: { conversation } };
  const load = () =>
    call(api.GET("/api/sessions/{id}/conversation/images/{imageId}", { params, parseAs: "blob" }));
  return (
    <button
      type="button"
      class="sent-image"
      aria-expanded={enlarged}
      onClick={() => setEnlarged(!enlarged)}
    >
      <FetchedImage name={imageId} alt={`Image ${number}`} load={load} />
    </button>
  );
}

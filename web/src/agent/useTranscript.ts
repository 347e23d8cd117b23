import { useEffect, useRef, useState } from "preact/hooks";
import { api, call, messageOf } from "../api/client";
import type { Schemas } from "../api/types";
import { isVisible } from "../state/device";

const POLL_INTERVAL_MS = 1_000;

export type Page = Schemas["Conversation"];
export type Item = Schemas["ConversationItem"];

const fetchPage = (id: string, query: { before?: number; after?: number; conversation?: string }) =>
  call(api.GET("/api/sessions/{id}/conversation", { params: { path: { id }, query } }));

const joined = (earlier: Page, later: Page): Page => ({
  ...later,
  start: earlier.start,
  previousId: earlier.previousId,
  items: [...earlier.items, ...later.items],
  outcomes: { ...earlier.outcomes, ...later.outcomes },
});

/**
 * What has been loaded of each of an agent's conversations, oldest first. The last is the current
 * one, which is polled, because no hook says when its transcript has grown.
 */
export function useTranscript(id: string) {
  const latest = useRef<Page[]>([]);
  const [state, setState] = useState<{ pages: Page[]; problem?: string }>({ pages: [] });
  const shouldPoll = isVisible.value;

  function hold(pages: Page[]) {
    latest.current = pages;
    setState({ pages });
  }

  useEffect(() => {
    if (!shouldPoll) return;
    let stopped = false;
    let timer: number | undefined;
    async function poll() {
      try {
        const next = await fetchPage(id, { after: latest.current.at(-1)?.end });
        const old = latest.current.at(-1);
        if (stopped) return;
        if (!old) hold([next]);
        else if (next.conversationId !== old.conversationId) hold([await fetchPage(id, {})]);
        else if (next.end !== old.end) hold(latest.current.with(-1, joined(old, next)));
        else setState((was) => (was.problem ? { pages: latest.current } : was));
      } catch (error) {
        setState({ pages: latest.current, problem: messageOf(error) });
      }
      if (!stopped) timer = setTimeout(poll, POLL_INTERVAL_MS);
    }
    void poll();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [id, shouldPoll]);

  /** Load more of the oldest conversation that is shown, or else the end of the one before it. */
  async function loadEarlier() {
    const [first] = latest.current;
    if (!first) return;
    const isWhole = first.start === 0;
    const conversation = (isWhole ? first.previousId : first.conversationId) ?? undefined;
    const earlier = await fetchPage(id, {
      conversation,
      before: isWhole ? undefined : first.start,
    });
    const [now, ...rest] = latest.current;
    if (now?.conversationId !== first.conversationId) return;
    hold(isWhole ? [earlier, now, ...rest] : [joined(earlier, now), ...rest]);
  }

  return { ...state, loadEarlier };
}

import { useEffect, useRef, useState } from "preact/hooks";
import { api, call, messageOf } from "../api/client";
import { isVisible } from "../state/device";

const POLL_INTERVAL_MS = 1_000;

const fetchPage = (id: string, query: { before?: number; after?: number }) =>
  call(api.GET("/api/sessions/{id}/conversation", { params: { path: { id }, query } }));

type Page = Awaited<ReturnType<typeof fetchPage>>;
export type Item = Page["items"][number];

/** The conversation so far. It is polled, because no hook says when the transcript has grown. */
export function useTranscript(id: string) {
  const latest = useRef<Page | undefined>(undefined);
  const [state, setState] = useState<{ page?: Page; problem?: string }>({});
  const shouldPoll = isVisible.value;

  function hold(page: Page) {
    latest.current = page;
    setState({ page });
  }

  useEffect(() => {
    if (!shouldPoll) return;
    let stopped = false;
    let timer: number | undefined;
    async function poll() {
      try {
        const next = await fetchPage(id, { after: latest.current?.end });
        const old = latest.current;
        if (stopped) return;
        if (!old) hold(next);
        else if (next.claudeSessionId !== old.claudeSessionId) hold(await fetchPage(id, {}));
        else if (next.end === old.end) setState((was) => (was.problem ? { page: old } : was));
        else
          hold({
            ...old,
            end: next.end,
            items: [...old.items, ...next.items],
            outcomes: { ...old.outcomes, ...next.outcomes },
          });
      } catch (error) {
        setState({ page: latest.current, problem: messageOf(error) });
      }
      if (!stopped) timer = setTimeout(poll, POLL_INTERVAL_MS);
    }
    void poll();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [id, shouldPoll]);

  async function loadEarlier() {
    const earlier = await fetchPage(id, { before: latest.current?.start });
    const old = latest.current;
    if (old?.claudeSessionId !== earlier.claudeSessionId) return;
    hold({
      ...old,
      start: earlier.start,
      items: [...earlier.items, ...old.items],
      outcomes: { ...earlier.outcomes, ...old.outcomes },
    });
  }

  return { ...state, loadEarlier };
}

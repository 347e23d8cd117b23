import { useEffect, useRef, useState } from "preact/hooks";
import { api, call, messageOf } from "../api/client";
import { isVisible } from "../state/device";

const LOOK_EVERY_MS = 1_000;

const fetchPage = (id: string, query: { before?: number; after?: number }) =>
  call(api.GET("/api/sessions/{id}/conversation", { params: { path: { id }, query } }));

type Page = Awaited<ReturnType<typeof fetchPage>>;
export type Item = Page["items"][number];

/** The conversation so far. It is polled, because no hook says when the transcript has grown. */
export function useTranscript(id: string) {
  const held = useRef<Page | undefined>(undefined);
  const [state, setState] = useState<{ page?: Page; problem?: string }>({});
  const looking = isVisible.value;

  function hold(page: Page) {
    held.current = page;
    setState({ page });
  }

  useEffect(() => {
    if (!looking) return;
    let stopped = false;
    let timer: number | undefined;
    async function look() {
      try {
        const next = await fetchPage(id, { after: held.current?.end });
        const old = held.current;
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
        setState({ page: held.current, problem: messageOf(error) });
      }
      if (!stopped) timer = setTimeout(look, LOOK_EVERY_MS);
    }
    void look();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [id, looking]);

  async function loadEarlier() {
    const earlier = await fetchPage(id, { before: held.current?.start });
    const old = held.current;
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

import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { api, call } from "../api/client";
import type { Service } from "../api/types";
import { isVisible } from "../state/device";
import { Exact, visible } from "../text/visible";
import { useFetched } from "../ui/hooks";
import { Problem } from "../ui/parts";

const POLL_MS = 1_500;
const NEAR_END_PX = 20;

interface Props {
  id: string;
  service: Service;
  isAlive: boolean;
}

/** The end of a service's output. It follows new lines unless the user has scrolled back. */
export function ServiceLog({ id, service: { name }, isAlive }: Props) {
  const { data, problem, reload } = useFetched(`${id} ${name}`, () =>
    call(api.GET("/api/sessions/{id}/services/{name}/log", { params: { path: { id, name } } })),
  );
  useEffect(reload, [isAlive]);
  const polls = isAlive && isVisible.value;
  useEffect(() => {
    const timer = polls ? setTimeout(reload, POLL_MS) : undefined;
    return () => clearTimeout(timer);
  }, [polls, reload]);

  const box = useRef<HTMLElement>(null);
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (follows.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [data?.text]);
  function onScroll() {
    const { scrollHeight, scrollTop, clientHeight } = box.current as HTMLElement;
    follows.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
  }

  if (!data) return <Problem text={problem} />;
  return (
    <section
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      ref={box}
      class="service-log"
      aria-label={`Log of ${visible(name)}`}
      onScroll={onScroll}
    >
      <pre>
        <Exact text={data.text.trimEnd() || "It has printed nothing."} />
      </pre>
    </section>
  );
}

import { signal } from "@preact/signals";
import { type FunctionComponent, h } from "preact";
import { useEffect } from "preact/hooks";
import { connections } from "../state/stream";
import { Problem } from "./parts";

/** A view whose code is fetched when it is first shown, which keeps the first load small. */
export function onDemand<P extends object>(load: () => Promise<FunctionComponent<P>>) {
  const loaded = signal<FunctionComponent<P> | "failed" | undefined>(undefined);
  return (props: P) => {
    useEffect(() => {
      void load()
        .catch(() => "failed" as const)
        .then((result) => {
          loaded.value = result;
        });
    }, [connections.value]);
    if (typeof loaded.value === "function") return h(loaded.value, props);
    return (
      <div class="panel">
        <Problem text={loaded.value && "This view could not be loaded. Reload the page."} />
      </div>
    );
  };
}

import type { ComponentChildren } from "preact";
import { h } from "preact";
import { useMemo } from "preact/hooks";

/** Skip a component's render while its props are the same. For the rows of long lists. */
export function memo<P extends object>(Component: (props: P) => ComponentChildren) {
  return (props: P) => useMemo(() => h(Component, props), Object.values(props));
}

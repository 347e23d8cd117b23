import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../api/client";
import { connections } from "../state/stream";

/** Run a button's or a form's action, one at a time, and keep its error. */
export function useAction() {
  const running = useRef(false);
  const [state, setState] = useState<{ busy: boolean; problem?: string }>({ busy: false });
  async function run(action: () => Promise<unknown>) {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      await action();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, problem: messageOf(error) });
    }
    running.current = false;
  }
  return { ...state, run };
}

/** Fetch when the key changes, after each reconnection, and on `reload`. */
export function useFetched<T>(key: string, fetch: () => Promise<T>) {
  const [result, setResult] = useState<{ key: string; data?: T; problem?: string }>();
  const [reloads, setReloads] = useState(0);
  const connection = connections.value;
  useEffect(() => {
    let wanted = true;
    fetch().then(
      (data) => wanted && setResult({ key, data }),
      (error) => wanted && setResult({ key, problem: messageOf(error) }),
    );
    return () => {
      wanted = false;
    };
  }, [key, reloads, connection]);
  const current = result?.key === key ? result : undefined;
  return { data: current?.data, problem: current?.problem, reload: () => setReloads((n) => n + 1) };
}

/** Call back when the user returns to this window, perhaps from a terminal or another tab. */
export function useOnReturn(callback: () => void) {
  useEffect(() => {
    addEventListener("focus", callback);
    return () => removeEventListener("focus", callback);
  }, [callback]);
}

/** Return a value once it has stopped changing for the given delay. */
export function useDebounced<T>(value: T, delayMs: number): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), delayMs);
    return () => clearTimeout(timer);
  }, [value, delayMs]);
  return settled;
}

/** A `ref` that puts the cursor in a field as it appears. */
export function focusOnMount(field: HTMLElement | null) {
  queueMicrotask(() => field?.focus());
}

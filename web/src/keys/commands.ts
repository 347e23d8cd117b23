// What can be done right now. The keyboard, the palette and the help all read this one list.
import { useLayoutEffect, useRef } from "preact/hooks";

export interface Command {
  label: string;
  /** One key, or two in a row such as "g a". */
  keys?: string;
  /** Its keys only select it, and Ctrl+Enter runs it. For all that stray typing must not do. */
  confirm?: boolean;
  run(): void;
}

const sources = new Set<{ current: Command[] }>();

/** Offer commands for as long as the component is shown. */
export function useCommands(commands: Command[]) {
  const source = useRef(commands);
  source.current = commands;
  useLayoutEffect(() => {
    sources.add(source);
    return () => void sources.delete(source);
  }, []);
}

export const availableCommands = () => [...sources].flatMap((source) => source.current);

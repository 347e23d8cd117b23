// The commands that are available now. The keyboard, the palette and the help share this list.
import { useLayoutEffect, useRef } from "preact/hooks";

export interface Command {
  label: string;
  /** One key, or two in a row such as "g a". */
  keys?: string;
  /** The keys only select it, and Ctrl+Enter runs it, so accidental typing cannot trigger it. */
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

// Small pieces that many views use.
import { useComputed } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { messageOf } from "../api/client";
import { now } from "../state/clock";
import { age, moment } from "../text/format";
import { visible } from "../text/visible";

/** The time since a moment. Only its text changes as the clock runs. */
export const Age = ({ since }: { since: number }) => <Ticking key={since} since={since} />;

function Ticking({ since }: { since: number }) {
  const text = useComputed(() => age(now.value - since));
  return (
    <time class="age" title={`Since ${moment(since)}`}>
      {text}
    </time>
  );
}

/** A sentence whose `commands` are set as code. A backtick without a partner stays as it is. */
export function Sentence({ text }: { text: string }) {
  const parts = visible(text).split(/`([^`]+)`/);
  return <>{parts.map((part, n) => (n % 2 ? <code key={n}>{part}</code> : part))}</>;
}

const scrollTo = (element: HTMLElement | null) => element?.scrollIntoView({ block: "nearest" });

/** `reveal` is for a long form, which a key can send while its end is out of sight. */
export function Problem({ text, reveal }: { text: string | undefined; reveal?: boolean }) {
  if (!text) return null;
  return (
    <p class="problem" role="alert" ref={reveal ? scrollTo : undefined}>
      <Sentence text={text} />
    </p>
  );
}

export function Warnings({ texts }: { texts: string[] }) {
  if (texts.length === 0) return null;
  return (
    <ul class="notice warnings" aria-label="Warnings">
      {texts.map((text) => (
        <li key={text}>
          <Sentence text={text} />
        </li>
      ))}
    </ul>
  );
}

export function Empty(props: {
  icon?: ComponentChildren;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      {props.icon}
      <p class="empty-title">{props.title}</p>
      {props.children}
    </div>
  );
}

/** Keeps an error in rendering its children from breaking the whole page. */
export function ErrorBoundary({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((error) => console.error(error));
  if (!error) return <>{children}</>;
  return <Problem text={`This could not be shown (${messageOf(error)}). Reload the page.`} />;
}

import type { ComponentChildren } from "preact";
import { Age } from "../ui/parts";
import type { Look } from "./marks";

interface Props {
  label: string;
  look: Look;
  title: ComponentChildren;
  since: number;
  children: ComponentChildren;
}

/** The state of a review, a landing or a pull request. */
export function Box({ label, look, title, since, children }: Props) {
  return (
    <section class="box" aria-label={label}>
      <header class="row">
        <look.Icon class={`tone-${look.tone}`} />
        <h3 class="grow">{title}</h3>
        <span class={`status tone-${look.tone}`}>{look.label}</span>
        <Age since={since} />
      </header>
      {children}
    </section>
  );
}

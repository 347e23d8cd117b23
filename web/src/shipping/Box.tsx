import type { ComponentChildren } from "preact";
import { Age } from "../ui/parts";
import type { Appearance } from "./marks";

interface Props {
  label: string;
  appearance: Appearance;
  title: ComponentChildren;
  since?: number;
  children: ComponentChildren;
}

/** The state of a review, a landing, a pull request or a trial. */
export function Box({ label, appearance, title, since, children }: Props) {
  return (
    <section class="box" aria-label={label}>
      <header class="row">
        <appearance.Icon class={`tone-${appearance.tone}`} />
        <h3 class="grow">{title}</h3>
        <span class={`status tone-${appearance.tone}`}>{appearance.label}</span>
        {since !== undefined && <Age since={since} />}
      </header>
      {children}
    </section>
  );
}

import { Monitor, Server } from "lucide-preact";
import { count } from "../text/format";
import { visible } from "../text/visible";
import { Sentence } from "../ui/parts";
import { useHosts } from "./useHosts";

export function Hosts() {
  const hosts = useHosts();
  if (hosts.length === 0) return null;
  return (
    <section class="stack" aria-label="Hosts">
      <h2>Hosts</h2>
      <ul class="stack">
        {hosts.map(({ name, kind, ready, sessions, note }, n) => (
          <li key={n}>
            <p class="row">
              {kind === "nomad" ? <Server /> : <Monitor />}
              <span class="grow clip">{visible(name)}</span>
              <span class="muted">{count(sessions, "agent")}</span>
              <span class={`status tone-${ready ? "done" : "blocked"}`}>
                {ready ? "Ready" : "Not ready"}
              </span>
            </p>
            {note && (
              <p class="muted">
                <Sentence text={note} />
              </p>
            )}
          </li>
        ))}
      </ul>
    </section>
  );
}

// Shows the value that a repo's setting has now, and where that value is set.
import { Exact } from "../text/visible";
import type { EffectiveConfig, EffectiveValue } from "./useEffectiveConfig";

const SOURCES = { yours: "yours", file: ".shepherd.toml", default: "default" };

function Value({ row: { value, source } }: { row: EffectiveValue }) {
  const text = [value ?? ""].flat().join(", ");
  const word = typeof value === "boolean" ? (value ? "yes" : "no") : !text && "not set";
  return (
    <>
      {word || (
        <code>
          <Exact text={text} />
        </code>
      )}{" "}
      ({SOURCES[source]})
    </>
  );
}

export function InEffect({ id, row }: { id: string; row: EffectiveValue | undefined }) {
  if (!row) return null;
  return (
    <p id={id} class="muted in-effect">
      In effect: <Value row={row} />
    </p>
  );
}

export const isTable = (value: unknown): value is Record<string, string> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A `run` with named services, which one field cannot edit. */
export function ServiceTable(props: { services: Record<string, string>; isYours: boolean }) {
  return (
    <div>
      <dl class="other-values">
        {Object.entries(props.services).map(([name, command]) => (
          <div key={name}>
            <dt>
              <Exact text={name} />
            </dt>
            <dd>
              <code>
                <Exact text={command} />
              </code>
            </dd>
          </div>
        ))}
      </dl>
      <p class="muted in-effect">
        Change these services{" "}
        {props.isYours ? (
          <>
            with <code>shepherd repo-config</code>
          </>
        ) : (
          "in .shepherd.toml"
        )}
        .
      </p>
    </div>
  );
}

/** The settings that the form has no field for. */
export function OtherValues({ config, except }: { config: EffectiveConfig; except: string[] }) {
  const others = Object.entries(config).filter(([field]) => !except.includes(field));
  return (
    <section class="stack">
      <h2>Other values in effect</h2>
      <p class="muted">
        Set these in .shepherd.toml, or with <code>shepherd repo-config KEY=VALUE</code>.
      </p>
      <dl class="other-values">
        {others.map(([field, row]) => (
          <div key={field}>
            <dt>
              <code>{row.key}</code>
            </dt>
            <dd class="muted">
              <Value row={row} />
            </dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

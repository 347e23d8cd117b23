import type { Json } from "../api/types";
import { LongText } from "./LongText";
import { Exact } from "./visible";

const MAX_FIELDS = 30;

const spell = (value: unknown) =>
  typeof value === "string" ? value : JSON.stringify(value, null, 2);

/** An object's keys and values, except for those that are displayed elsewhere. */
export function Fields({ of, except = [] }: { of: Json; except?: string[] }) {
  const entries = Object.entries(of).filter(([key]) => !except.includes(key));
  if (entries.length === 0) return null;
  if (entries.length > MAX_FIELDS || entries.some(([key]) => key.length > 100)) {
    return <LongText text={spell(Object.fromEntries(entries))} />;
  }
  return (
    <dl class="fields">
      {entries.map(([key, value]) => (
        <div key={key}>
          <dt>
            <Exact text={key} />
          </dt>
          <dd>
            <LongText text={spell(value)} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

import type { Landing } from "../api/types";
import { Select } from "../ui/Select";

type Method = Landing["method"] | undefined;

export const METHODS = { squash: "Squash", merge: "Merge commit" };

export function MethodChoice(props: { method: Method; onChoose(method: Method): void }) {
  return (
    <Select
      label="Method"
      options={METHODS}
      value={props.method ?? ""}
      onInput={({ target }) =>
        props.onChoose(((target as HTMLSelectElement).value || undefined) as Method)
      }
    />
  );
}

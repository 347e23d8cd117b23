import { useState } from "preact/hooks";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { now } from "../state/clock";
import { visible } from "../text/visible";
import { Check } from "../ui/Check";
import { FormDialog } from "../ui/FormDialog";
import { useFetched } from "../ui/hooks";
import { LITERAL } from "../ui/Select";

type NewToken = Schemas["NewToken"];

export const TOKEN_SCOPES = {
  read: {
    label: "Read",
    about: "It sees agents, prompts, conversations and diffs, and changes nothing.",
  },
  submit: {
    label: "Submit",
    about: "It can also start agents, add tasks and send messages, within the repo's defaults.",
  },
  full: {
    label: "Full",
    about: "It can do all that you can, such as answer requests, open terminals and land work.",
  },
};

const DAY_MS = 86_400_000;
const EXPIRIES = [
  [1, "In a day"],
  [7, "In a week"],
  [30, "In 30 days"],
  [365, "In a year"],
  [0, "Never"],
] as const;

interface Props {
  create(token: NewToken): Promise<void>;
  onClose(): void;
}

export function TokenDialog({ create, onClose }: Props) {
  const repos = useFetched("repos", () => call(api.GET("/api/repos"))).data ?? [];
  const [name, setName] = useState("");
  const [scope, setScope] = useState<NewToken["scope"]>("read");
  const [days, setDays] = useState(30);
  const [everyRepo, setEveryRepo] = useState(true);
  const [chosen, setChosen] = useState<string[]>([]);
  const [another, setAnother] = useState("");

  async function submit() {
    const repoPaths = everyRepo ? undefined : [...chosen, another.trim()].filter(Boolean);
    if (repoPaths?.length === 0) throw new Error("Choose at least one repo, or tick “Every repo”.");
    const expiresAt = days ? Math.round(now.peek() + days * DAY_MS) : undefined;
    await create({ name, scope, repoPaths, expiresAt });
  }

  return (
    <FormDialog
      title="Create a token"
      submitLabel="Create the token"
      submit={submit}
      onClose={onClose}
    >
      <label class="field">
        Name
        <input
          required
          maxLength={100}
          placeholder="What will use it"
          {...LITERAL}
          value={name}
          onInput={(event) => setName(event.currentTarget.value)}
        />
      </label>
      <fieldset class="radios">
        <legend>Scope</legend>
        {Object.entries(TOKEN_SCOPES).map(([value, { label, about }]) => (
          <label key={value}>
            <input
              type="radio"
              name="scope"
              checked={scope === value}
              onChange={() => setScope(value as typeof scope)}
            />
            <span>{label}</span>
            <span class="muted">{about}</span>
          </label>
        ))}
      </fieldset>
      <fieldset class="field">
        <legend>Repos</legend>
        <Check label="Every repo" checked={everyRepo} onChange={setEveryRepo} />
        {!everyRepo && (
          <>
            {repos.map(({ path }) => (
              <Check
                key={path}
                label={visible(path)}
                checked={chosen.includes(path)}
                onChange={(on) =>
                  setChosen(on ? [...chosen, path] : chosen.filter((p) => p !== path))
                }
              />
            ))}
            <input
              aria-label="Another repo"
              placeholder="Another repo's path on the server"
              {...LITERAL}
              value={another}
              onInput={(event) => setAnother(event.currentTarget.value)}
            />
          </>
        )}
      </fieldset>
      <label class="field">
        Expires
        <select value={days} onInput={(event) => setDays(Number(event.currentTarget.value))}>
          {EXPIRIES.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      </label>
    </FormDialog>
  );
}

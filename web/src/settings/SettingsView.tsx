import { useEffect } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, call } from "../api/client";
import { Hosts } from "../hosts/Hosts";
import { RULES_PATH } from "../rules/useRules";
import { useTitle } from "../shell/title";
import { theme } from "../state/device";
import { onFrame } from "../state/stream";
import { useFetched } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { Devices } from "./Devices";
import { Notifications } from "./Notifications";
import { Repos } from "./Repos";
import { Tokens } from "./Tokens";

// No frame says when a device was last seen, or when its push service has dropped it.
const REFRESH_MS = 60_000;

const THEMES = [
  ["system", "System"],
  ["light", "Light"],
  ["dark", "Dark"],
] as const;

export function SettingsView() {
  useTitle("Settings");
  const { data, problem, reload } = useFetched("devices", () => call(api.GET("/api/devices")));
  useEffect(() => onFrame("devices:update", reload), []);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || reload(), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  return (
    <div class="page">
      <div class="narrow settings">
        <h1>Settings</h1>
        <Problem text={problem} />
        {data && <Notifications pushed={data.some((d) => d.current && d.push)} onChange={reload} />}
        {data && <Devices devices={data} onChange={reload} />}
        <Tokens />
        <section class="stack">
          <h2>Rules</h2>
          <p class="muted">What is always allowed or denied, without asking you.</p>
          <div class="row">
            <Link href={RULES_PATH} class="button">
              See the rules
            </Link>
          </div>
        </section>
        <Repos />
        <Hosts />
        <section class="stack">
          <h2>Theme</h2>
          <div class="row">
            {THEMES.map(([name, label]) => (
              <button
                type="button"
                key={name}
                class="quiet"
                aria-pressed={theme.value === name}
                onClick={() => {
                  theme.value = name;
                }}
              >
                {label}
              </button>
            ))}
          </div>
        </section>
      </div>
    </div>
  );
}

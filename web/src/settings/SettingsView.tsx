import { useEffect } from "preact/hooks";
import { api, call } from "../api/client";
import { Hosts } from "../hosts/Hosts";
import { useTitle } from "../shell/title";
import { theme } from "../state/device";
import { onFrame } from "../state/stream";
import { useFetched } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { Devices } from "./Devices";
import { Notifications } from "./Notifications";
import { Repos } from "./Repos";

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

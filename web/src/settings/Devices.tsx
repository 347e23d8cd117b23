import { useState } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Schemas } from "../api/types";
import { connect } from "../state/stream";
import { moment } from "../text/format";
import { visible } from "../text/visible";
import { copy } from "../ui/clipboard";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/parts";

type Device = Schemas["Device"];

export function Devices({ devices, onChange }: { devices: Device[]; onChange(): void }) {
  const { run, busy, problem } = useAction();
  const [link, setLink] = useState<{ url: string; expiresAt: number }>();

  const remove = ({ id, current }: Device) =>
    run(() =>
      current
        ? call(api.POST("/api/sign-out")).then(connect)
        : call(api.DELETE("/api/devices/{id}", withId(id))).then(onChange),
    );

  const makeLink = () => run(() => call(api.POST("/api/sign-in/links")).then(setLink));

  return (
    <section class="stack">
      <h2>Devices</h2>
      <p class="muted">
        These can see and steer every agent. To add a phone, run <code>shepherd pair</code> and scan
        its QR code.
      </p>
      <ul class="devices">
        {devices.map((device) => (
          <li key={device.id} class="row">
            <div class="grow">
              <p>
                {visible(device.name)} {device.current && <span class="tag">This device</span>}
              </p>
              <p class="muted">
                Last seen {moment(device.lastSeenAt)}
                {device.push && " · gets notifications"}
              </p>
              {!device.bound && (
                <p class="muted">
                  Its cookie alone signs it in. Load the dashboard there, or revoke it.
                </p>
              )}
            </div>
            <button type="button" disabled={busy} onClick={() => remove(device)}>
              {device.current ? "Sign out" : "Revoke"}
            </button>
          </li>
        ))}
      </ul>
      <div class="actions">
        <button type="button" disabled={busy} onClick={makeLink}>
          Make a sign-in link
        </button>
      </div>
      {link && (
        <>
          <div class="row">
            <input readOnly aria-label="Sign-in link" value={link.url} />
            <button type="button" onClick={() => copy(link.url)}>
              Copy
            </button>
          </div>
          <p class="muted">It works once, until {moment(link.expiresAt)}.</p>
        </>
      )}
      <Problem text={problem} />
    </section>
  );
}

import { Keyboard, Search } from "lucide-preact";
import { Link } from "wouter-preact";
import { usePathname } from "wouter-preact/use-browser-location";
import { byRepo, depthIn } from "../agents/grouping";
import { StatusIcon, statusLabel } from "../agents/status";
import type { Session } from "../api/types";
import { KeyHint, MOD } from "../keys/Keys";
import { overlay } from "../keys/keyboard";
import { pathOf, repoName, unarchived } from "../state/sessions";
import { visible } from "../text/visible";
import { memo } from "../ui/memo";
import { VIEWS } from "./views";

const TOOLS = [
  { name: "palette", label: "Find", keys: `${MOD} k`, Icon: Search },
  { name: "help", label: "Shortcuts", keys: "?", Icon: Keyboard },
] as const;

/** A sidebar on a desktop, and a bar along the bottom on a phone. */
export function Navigation() {
  const here = usePathname();
  return (
    <nav class="navigation" aria-label="Main">
      <p class="brand">
        <img src="/icon.svg" alt="" width="20" height="20" /> Shepherd
      </p>
      {VIEWS.map(({ path, label, Icon, badge }) => (
        <Link key={path} href={path} class="place" aria-current={here === path && "page"}>
          <Icon />
          <span class="grow">{label}</span>
          {badge?.value ? <span class="badge">{badge}</span> : null}
        </Link>
      ))}
      <div class="switcher">
        {!VIEWS.find(({ path }) => path === here)?.listsAgents && <Switcher here={here} />}
      </div>
      {TOOLS.map(({ name, label, keys, Icon }) => (
        <button
          type="button"
          key={name}
          class="place"
          onClick={() => {
            overlay.value = name;
          }}
        >
          <Icon />
          <span class="grow">{label}</span>
          <KeyHint keys={keys} />
        </button>
      ))}
    </nav>
  );
}

function Switcher({ here }: { here: string }) {
  return (
    <>
      {byRepo(unarchived.value).map(([repo, sessions]) => (
        <div key={repo}>
          <p class="switcher-repo clip">{visible(repoName(repo))}</p>
          {sessions.map((session) => (
            <AgentLink
              key={session.id}
              session={session}
              depth={depthIn(sessions, session)}
              current={here.startsWith(pathOf(session))}
            />
          ))}
        </div>
      ))}
    </>
  );
}

interface LinkProps {
  session: Session;
  depth: number;
  current: boolean;
}

const AgentLink = memo(({ session, depth, current }: LinkProps) => (
  <Link
    href={pathOf(session)}
    class="place"
    style={depth ? { paddingLeft: `${depth * 14 + 8}px` } : undefined}
    title={statusLabel(session)}
    aria-current={current && "page"}
  >
    <StatusIcon session={session} />
    <span class="clip">{visible(session.name)}</span>
  </Link>
));

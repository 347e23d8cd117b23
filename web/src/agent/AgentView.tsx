import type { FunctionComponent } from "preact";
import { useEffect } from "preact/hooks";
import { Link } from "wouter-preact";
import { navigate } from "wouter-preact/use-browser-location";
import type { Session } from "../api/types";
import { AttemptsLink } from "../attempts/AttemptsLink";
import { NodeNote } from "../hosts/marks";
import { useCommands } from "../keys/commands";
import { LeadLink } from "../leads/LeadLink";
import { Cards } from "../needs/Cards";
import { PreviewLinks } from "../previews/PreviewLinks";
import { StepsTab } from "../queue/StepsTab";
import { useTitle } from "../shell/title";
import { Collisions } from "../shipping/Collisions";
import { isFocused, isLandscapePhone, isPhone, isVisible, isWide } from "../state/device";
import { markRead, needs } from "../state/needs";
import { lacks } from "../state/providers";
import { pathOf, sessions } from "../state/sessions";
import { viewing } from "../state/stream";
import { TerminalTab } from "../terminal/TerminalTab";
import { visible } from "../text/visible";
import { onDemand } from "../ui/onDemand";
import { Empty, ErrorBoundary } from "../ui/parts";
import { toastFailure } from "../ui/toasts";
import { UsageTab } from "../usage/UsageTab";
import { BackgroundCommands } from "./BackgroundCommands";
import { Conversation } from "./Conversation";
import { Details } from "./Details";
import { DockedCards } from "./DockedCards";
import { Header } from "./Header";
import { IfReported, type Reported } from "./IfReported";
import { Lanes } from "./Lanes";
import { MessageBox } from "./MessageBox";
import { wake } from "./sleep";

interface Tab {
  slug: string;
  label: string;
  keys: string;
  Panel: FunctionComponent<{ session: Session }>;
  /** The tab also fills the space of the side column and the message box. */
  whole?: boolean;
  /** What the agent's CLI must report for the tab to show anything. */
  shows?: Reported;
  hidden?(session: Session): boolean;
}

const lacksWorkspace = (session: Session) => session.external || session.status === "archived";

const TABS: Tab[] = [
  {
    slug: "terminal",
    label: "Terminal",
    keys: "g t",
    Panel: TerminalTab,
    hidden: (s) => s.external,
  },
  {
    slug: "shell",
    label: "Shell",
    keys: "g h",
    Panel: onDemand(async () => (await import("../terminal/ShellTab")).ShellTab),
    hidden: lacksWorkspace,
  },
  {
    slug: "conversation",
    label: "Conversation",
    keys: "g c",
    Panel: Conversation,
    shows: "conversation",
  },
  {
    slug: "changes",
    label: "Changes",
    keys: "g f",
    Panel: onDemand(async () => (await import("../changes/ChangesTab")).ChangesTab),
    whole: true,
    hidden: (s) => s.external,
  },
  {
    slug: "turns",
    label: "Turns",
    keys: "g v",
    Panel: onDemand(async () => (await import("../checkpoints/TurnsTab")).TurnsTab),
    hidden: (s) => s.external,
  },
  {
    slug: "services",
    label: "Services",
    keys: "g r",
    Panel: onDemand(async () => (await import("../services/ServicesTab")).ServicesTab),
    hidden: lacksWorkspace,
  },
  {
    slug: "steps",
    label: "Steps",
    keys: "g p",
    Panel: StepsTab,
    hidden: (s) => !s.buildQueueEnabled && !s.queue?.total,
  },
  {
    slug: "tasks",
    label: "Tasks",
    keys: "g k",
    Panel: onDemand(async () => (await import("../leads/TasksTab")).TasksTab),
    hidden: (s) => !s.canDelegate,
  },
  {
    slug: "timeline",
    label: "Timeline",
    keys: "g l",
    Panel: onDemand(async () => (await import("./Timeline")).Timeline),
    shows: "events",
  },
  { slug: "subagents", label: "Sub-agents", keys: "g e", Panel: Lanes, shows: "subagents" },
  { slug: "usage", label: "Usage", keys: "g o", Panel: UsageTab, shows: "usage" },
  { slug: "details", label: "Details", keys: "g d", Panel: Details, hidden: () => isWide.value },
];

export function AgentView({ id, tab }: { id: string; tab?: string }) {
  const session = sessions.value.get(id);
  if (session) return <Agent session={session} slug={tab} />;
  return (
    <Empty title="There is no such agent">
      <Link href="/agents">See all agents</Link>
    </Empty>
  );
}

function Agent({ session, slug }: { session: Session; slug?: string }) {
  const tabs = TABS.filter((tab) => !tab.hidden?.(session));
  const prefersText = isPhone.value && !lacks(session, "conversation");
  const usual = session.external ? "timeline" : prefersText ? "conversation" : "terminal";
  const open = (tabs.find((tab) => tab.slug === slug) ??
    tabs.find((tab) => tab.slug === usual)) as Tab;
  const hrefOf = (tab: Tab) => `${pathOf(session)}/${tab.slug}`;
  const ownNeeds = needs.value.filter((need) => need.session.id === session.id);
  const isPhoneTerminal = isPhone.value && ["terminal", "shell"].includes(open.slug);
  const beside = !open.whole && (isWide.value || (isLandscapePhone.value && !isPhoneTerminal));

  useTitle(visible(session.name));
  useViewing(session);
  useEffect(() => {
    document
      .querySelector(".tabs [aria-current=page]")
      ?.scrollIntoView({ inline: "center", block: "nearest" });
  }, [open]);
  useCommands(
    tabs.map((tab) => ({
      ...tab,
      run() {
        navigate(hrefOf(tab), { replace: true });
        wakeFor(tab);
      },
    })),
  );

  // Only choosing the terminal wakes an agent. A page that opens on that tab does not.
  function wakeFor(tab: Tab) {
    if (tab.slug === "terminal" && session.asleep) wake(session).catch(toastFailure);
  }

  return (
    <div class="agent">
      <Header session={session} />
      <div class="agent-main">
        <nav class="tabs" aria-label="Views of this agent">
          {tabs.map((tab) => (
            <Link
              key={tab.slug}
              href={hrefOf(tab)}
              replace
              aria-current={tab === open && "page"}
              onClick={() => wakeFor(tab)}
            >
              {tab.label}
              {tab.slug === "subagents" && session.liveSubagents > 0 && (
                <span class="tag">{session.liveSubagents}</span>
              )}
              {tab.slug === "tasks" && session.openTasks > 0 && (
                <span class="tag">{session.openTasks}</span>
              )}
              {tab.slug === "changes" && Boolean(session.changedFiles) && (
                <span class="tag">{session.changedFiles}</span>
              )}
            </Link>
          ))}
        </nav>
        <NodeNote session={session} />
        {!isPhoneTerminal && <AttemptsLink session={session} />}
        {!isPhoneTerminal && <LeadLink session={session} />}
        {!open.whole && !isPhoneTerminal && (
          <div class="agent-notices">
            <Collisions session={session} />
            <BackgroundCommands session={session} />
            <PreviewLinks session={session} offersFrame />
          </div>
        )}
        <ErrorBoundary key={open.slug}>
          <IfReported session={session} feature={open.shows}>
            <open.Panel session={session} />
          </IfReported>
        </ErrorBoundary>
        {!beside && !isPhoneTerminal && (
          <DockedCards
            key={`cards ${open.whole}`}
            needs={ownNeeds}
            startsFolded={isPhone.value && Boolean(open.whole)}
          />
        )}
        {!open.whole && open.slug !== "shell" && !lacksWorkspace(session) && (
          <MessageBox session={session} />
        )}
      </div>
      {beside && (
        <aside aria-label="Requests and details">
          <Cards needs={ownNeeds} />
          {isWide.value && <Details session={session} />}
        </aside>
      )}
    </div>
  );
}

function useViewing(session: Session) {
  const looking = isVisible.value && isFocused.value;
  useEffect(() => {
    if (!looking) return;
    viewing.value = session.id;
    return () => {
      viewing.value = null;
    };
  }, [looking, session.id]);
  useEffect(() => {
    if (looking) markRead(session);
  }, [looking, session]);
}

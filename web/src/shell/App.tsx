import { WifiOff } from "lucide-preact";
import { Link, Route, Switch } from "wouter-preact";
import { navigate, usePathname } from "wouter-preact/use-browser-location";
import { AgentView } from "../agent/AgentView";
import { signedOut } from "../api/client";
import { AddTasksView } from "../backlog/AddTasksView";
import { useCommands } from "../keys/commands";
import { Help } from "../keys/Help";
import { overlay } from "../keys/keyboard";
import { Palette } from "../keys/Palette";
import { SelectionHint } from "../keys/SelectionHint";
import { RULES_PATH } from "../rules/useRules";
import { theme } from "../state/device";
import { markRead } from "../state/needs";
import { unarchived } from "../state/sessions";
import { link, loaded } from "../state/stream";
import { onDemand } from "../ui/onDemand";
import { Empty, ErrorBoundary } from "../ui/parts";
import { Toasts } from "../ui/toasts";
import { Navigation } from "./Navigation";
import { SignedOut } from "./SignedOut";
import { VIEWS } from "./views";

const RepoView = onDemand(async () => (await import("../settings/RepoView")).RepoView);
const ComparisonView = onDemand(
  async () => (await import("../attempts/ComparisonView")).ComparisonView,
);
const SchedulesView = onDemand(
  async () => (await import("../schedules/SchedulesView")).SchedulesView,
);
const ScheduleForm = onDemand(async () => (await import("../schedules/ScheduleForm")).ScheduleForm);
const RulesView = onDemand(async () => (await import("../rules/RulesView")).RulesView);
const OpenPreview = onDemand(async () => (await import("../previews/OpenPreview")).OpenPreview);

const show = (name: typeof overlay.value) => () => {
  overlay.value = name;
};

const COMMANDS = [
  ...VIEWS.map(({ label, keys, path }) => ({ label, keys, run: () => navigate(path) })),
  { label: "Add to the backlog", keys: "b", run: () => navigate("/backlog/add") },
  { label: "Schedules", run: () => navigate("/backlog/schedules") },
  { label: "Rules", run: () => navigate(RULES_PATH) },
  { label: "Tokens", run: () => navigate("/settings") },
  { label: "Archived agents", run: () => navigate("/agents?status=archived") },
  { label: "Mark finished agents as read", run: () => markRead(...unarchived.value) },
  ...(["light", "dark", "system"] as const).map((name) => ({
    label: `Use the ${name} theme`,
    run() {
      theme.value = name;
    },
  })),
  { label: "Keyboard shortcuts", keys: "?", run: show("help") },
];

export const App = () => (signedOut.value ? <SignedOut /> : <Dashboard />);

function Dashboard() {
  useCommands(COMMANDS);
  return (
    <div class="app">
      <Navigation />
      <main>
        {link.value === "offline" && (
          <p class="offline" role="status">
            <WifiOff /> Offline. Reconnecting… Your agents keep working.
          </p>
        )}
        {loaded.value && <Routes />}
      </main>
      {overlay.value === "palette" && <Palette onClose={show(undefined)} />}
      {overlay.value === "help" && <Help onClose={show(undefined)} />}
      <Toasts />
      <SelectionHint />
    </div>
  );
}

function Routes() {
  const page = usePathname().split("/", 3).join("/");
  return (
    <ErrorBoundary key={page}>
      <Switch>
        {VIEWS.map(({ path, Page }) => (
          <Route key={path} path={path}>
            <Page />
          </Route>
        ))}
        <Route path="/backlog/add">
          <AddTasksView />
        </Route>
        <Route path="/backlog/schedules">
          <SchedulesView />
        </Route>
        <Route path="/backlog/schedules/:id">{({ id }) => <ScheduleForm id={id} />}</Route>
        <Route path={RULES_PATH}>
          <RulesView />
        </Route>
        <Route path="/settings/repo">
          <RepoView />
        </Route>
        <Route path="/agents/:id/:tab?">{({ id, tab }) => <AgentView id={id} tab={tab} />}</Route>
        <Route path="/attempts/:id">{({ id }) => <ComparisonView id={id} />}</Route>
        <Route path="/preview/:id/:port">
          {({ id, port }) => <OpenPreview id={id} port={port} />}
        </Route>
        <Route>
          <Empty title="There is no such page">
            <Link href="/">See who needs you</Link>
          </Empty>
        </Route>
      </Switch>
    </ErrorBoundary>
  );
}

// The top-level views. An entry here gives a view its URL, its place in the navigation, its keys
// and its line in the palette.

import type { ReadonlySignal } from "@preact/signals";
import {
  ChartColumn,
  GitMerge,
  Inbox,
  List,
  ListTodo,
  type LucideIcon,
  Settings,
  SquarePen,
} from "lucide-preact";
import type { FunctionComponent } from "preact";
import { AgentsView } from "../agents/AgentsView";
import { HomeView } from "../needs/HomeView";
import { NewAgentView } from "../new/NewAgentView";
import { needCount } from "../state/needs";
import { onDemand } from "../ui/onDemand";

interface View {
  path: string;
  label: string;
  keys: string;
  Icon: LucideIcon;
  Page: FunctionComponent;
  badge?: ReadonlySignal<number>;
  listsAgents?: boolean;
}

export const VIEWS: View[] = [
  {
    path: "/",
    label: "Needs you",
    keys: "g n",
    Icon: Inbox,
    Page: HomeView,
    badge: needCount,
    listsAgents: true,
  },
  {
    path: "/agents",
    label: "All agents",
    keys: "g a",
    Icon: List,
    Page: AgentsView,
    listsAgents: true,
  },
  {
    path: "/backlog",
    label: "Backlog",
    keys: "g b",
    Icon: ListTodo,
    Page: onDemand(async () => (await import("../backlog/BacklogView")).BacklogView),
  },
  {
    path: "/landings",
    label: "Merge queue",
    keys: "g m",
    Icon: GitMerge,
    Page: onDemand(async () => (await import("../shipping/MergeQueueView")).MergeQueueView),
  },
  {
    path: "/usage",
    label: "Usage",
    keys: "g u",
    Icon: ChartColumn,
    Page: onDemand(async () => (await import("../usage/UsageView")).UsageView),
  },
  { path: "/new", label: "New agent", keys: "n", Icon: SquarePen, Page: NewAgentView },
  {
    path: "/settings",
    label: "Settings",
    keys: "g s",
    Icon: Settings,
    Page: onDemand(async () => (await import("../settings/SettingsView")).SettingsView),
  },
];

import type { SandboxProfile } from "../api/types";

export const SANDBOXES: Record<SandboxProfile, { label: string; about: string }> = {
  trusted: { label: "Trusted", about: "No sandbox: it has your files and your network." },
  standard: {
    label: "Standard",
    about: "Writes only in its workspace and cannot see your home. The network is open.",
  },
  autonomous: {
    label: "Autonomous",
    about: "Like Standard, but reaches only allowed hosts, and has no permission prompts.",
  },
};

export const PERMISSION_MODES: Record<string, string> = {
  manual: "Ask first",
  plan: "Plan first",
  acceptEdits: "Accept edits",
  auto: "Auto",
  dontAsk: "Deny instead of asking",
  bypassPermissions: "Never ask",
};

export const EFFORTS: Record<string, string> = {
  low: "Low",
  medium: "Medium",
  high: "High",
  xhigh: "Extra high",
  max: "Max",
};

// Lets a conversation move to another folder or machine.
//
// OpenCode keeps its history in SQLite, which cannot be copied while it grows. On a node, each change
// is therefore also appended to a journal, from which OpenCode's own `import` rebuilds it elsewhere.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const FILE = process.env.SHEPHERD_OPENCODE_JOURNAL;
const CHANGES = /^(session\.(created|updated)|message(\.part)?\.(updated|removed))$/;

export function record(type, properties) {
  const isProgress = properties?.part?.state?.status === "running";
  if (!FILE || isProgress || !CHANGES.test(type)) return;
  try {
    fs.mkdirSync(path.dirname(FILE), { recursive: true });
    fs.appendFileSync(FILE, `${JSON.stringify({ type, ...properties })}\n`);
  } catch {} // A full disk must not stop the agent.
}

function replay(wanted) {
  const messages = new Map();
  let session;
  for (const line of FILE && fs.existsSync(FILE) ? fs.readFileSync(FILE, "utf8").split("\n") : []) {
    try {
      const { type, sessionID, info, part, messageID, partID } = JSON.parse(line);
      if (sessionID !== wanted) continue;
      if (type.startsWith("session.")) session = info;
      else if (info) messages.set(info.id, { parts: {}, ...messages.get(info.id), info });
      else if (part) messages.get(part.messageID).parts[part.id] = part;
      else if (partID) delete messages.get(messageID).parts[partID];
      else messages.delete(messageID);
    } catch {} // A full disk can leave half a line.
  }
  const listed = [...messages.values()].map((m) => ({ ...m, parts: Object.values(m.parts) }));
  return { info: session, messages: listed };
}

// Makes a conversation belong to this folder. `info` is given if OpenCode already has it.
export async function adopt({ sessionID, info }) {
  const exported = info ? { info, messages: [] } : replay(sessionID);
  if (!exported.info) throw new Error("no journal has that conversation");
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "shepherd-import-"));
  try {
    const file = path.join(folder, "conversation.json");
    fs.writeFileSync(file, JSON.stringify(exported));
    const stdio = ["ignore", "ignore", "ignore"];
    await Bun.spawn([process.execPath, "import", "--pure", file], { stdio }).exited;
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

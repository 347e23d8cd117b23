// Lets a conversation move to another folder or machine.
//
// OpenCode keeps its history in SQLite, which cannot be copied while it grows. In a sandbox or on a
// node, each change is therefore also appended to a journal, from which OpenCode's own `import`
// rebuilds it elsewhere.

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

async function withFile(use) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "shepherd-conversation-"));
  try {
    return await use(path.join(folder, "conversation.json"));
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

const run = (args, stdout = "ignore") =>
  Bun.spawn([process.execPath, ...args], { stdio: ["ignore", stdout, "ignore"] }).exited;

const importHere = (conversation) =>
  withFile((file) => {
    fs.writeFileSync(file, JSON.stringify(conversation));
    return run(["import", "--pure", file]);
  });

// Returns a conversation of any folder, without loading that folder.
export async function exported({ sessionID, inJournal }) {
  if (inJournal) {
    const conversation = replay(sessionID);
    if (!conversation.info) throw new Error("no journal has that conversation");
    return conversation;
  }
  return withFile(async (file) => {
    if (await run(["export", "--pure", sessionID], Bun.file(file)))
      throw new Error("it no longer has that conversation");
    return JSON.parse(fs.readFileSync(file, "utf8"));
  });
}

// Makes a conversation belong to this folder. `info` is given if OpenCode already has it.
export async function adopt({ sessionID, info }) {
  await importHere(info ? { info, messages: [] } : await exported({ sessionID, inJournal: true }));
}

// Adds a new conversation. An import sends no events, so this writes them into the journal.
export async function add({ info, messages }) {
  await importHere({ info, messages });
  const sessionID = info.id;
  record("session.created", { sessionID, info });
  for (const message of messages) {
    record("message.updated", { sessionID, info: message.info });
    for (const part of message.parts) record("message.part.updated", { sessionID, part });
  }
}

import { ArrowUp, ImagePlus, X } from "lucide-preact";
import { useRef } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Session } from "../api/types";
import { useCommands } from "../keys/commands";
import { submitOnEnter } from "../keys/keyboard";
import { isPhone } from "../state/device";
import { draftOf } from "../state/drafts";
import { lacks, providerTitle } from "../state/providers";
import { FetchedImage } from "../ui/FetchedImage";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { toast } from "../ui/toasts";
import {
  attach,
  attachedTo,
  clearUploadProblem,
  detach,
  fetchAttached,
  uploads,
} from "./attachments";
import { Outbox } from "./Outbox";

export function MessageBox({ session }: { session: Session }) {
  const { id } = session;
  const draft = draftOf(`message:${id}`, "");
  const images = attachedTo(id).value;
  const upload = uploads.value[id];
  const { run, busy, problem } = useAction();
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const ready = !busy && !upload?.running && (draft.value.trim() !== "" || images.length > 0);
  useCommands([{ label: "Write a message", keys: "m", run: () => field.current?.focus() }]);

  /** Say so if this agent takes no images, and return whether that is the case. */
  function refusesImages() {
    if (!lacks(session, "images")) return false;
    const title = providerTitle(session.agentProvider);
    toast({
      text: `${title} cannot be sent images. Name the file's path in the text.`,
      failed: true,
    });
    return true;
  }

  function attachAll(files: FileList | null | undefined, event?: Event) {
    for (const file of files ?? []) {
      event?.preventDefault();
      if (refusesImages()) return;
      void attach(id, file);
    }
  }

  function edit(text: string) {
    draft.value = draft.value ? `${draft.value}\n\n${text}` : text;
    field.current?.focus();
  }

  async function send() {
    const body = { text: draft.value, images };
    await call(api.POST("/api/sessions/{id}/reply", { ...withId(id), body }));
    if (draft.value.startsWith(body.text)) draft.value = draft.value.slice(body.text.length);
    detach(id, images);
    clearUploadProblem(id);
  }

  return (
    <form
      class="message-box"
      onSubmit={(event) => {
        event.preventDefault();
        if (ready) void run(send);
      }}
    >
      <Outbox id={id} onEdit={edit} />
      <Problem text={problem ?? upload?.problem} />
      {images.length > 0 && (
        <div class="row attachments">
          {images.map((image, n) => (
            <button
              type="button"
              key={image}
              class="attachment"
              aria-label={`Remove image ${n + 1}`}
              onClick={() => detach(id, [image])}
            >
              <FetchedImage name={image} alt="" load={() => fetchAttached(id, image)} />
              <X />
            </button>
          ))}
        </div>
      )}
      <div class="message-field">
        <textarea
          ref={field}
          rows={Math.min(6, draft.value.split("\n", 6).length)}
          aria-label="Message"
          placeholder="Message this agent"
          value={draft.value}
          onInput={(event) => {
            draft.value = event.currentTarget.value;
          }}
          onKeyDown={isPhone.value ? undefined : submitOnEnter}
          onPaste={(event) => attachAll(event.clipboardData?.files, event)}
          onDrop={(event) => attachAll(event.dataTransfer?.files, event)}
        />
        <input
          ref={picker}
          hidden
          multiple
          type="file"
          accept="image/png,image/jpeg,image/gif,image/webp"
          onChange={({ currentTarget }) => {
            attachAll(currentTarget.files);
            currentTarget.value = "";
          }}
        />
        <button
          type="button"
          class="quiet icon"
          aria-label="Attach an image"
          title="Attach an image"
          onClick={() => refusesImages() || picker.current?.click()}
        >
          <ImagePlus />
        </button>
        <button type="submit" class="primary icon" aria-label="Send" disabled={!ready}>
          <ArrowUp />
        </button>
      </div>
    </form>
  );
}

import { ArrowUp, ImagePlus, X } from "lucide-preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { api, call, messageOf, withId } from "../api/client";
import type { Session } from "../api/types";
import { useCommands } from "../keys/commands";
import { submitOnEnter } from "../keys/keyboard";
import { isPhone } from "../state/device";
import { stored } from "../state/stored";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { Outbox } from "./Outbox";

interface Attachment {
  id: string;
  preview: string;
}

function upload(id: string, file: File) {
  const raw = {
    body: file as never,
    bodySerializer: () => file,
    headers: { "Content-Type": file.type },
  };
  return call(api.POST("/api/sessions/{id}/images", { ...withId(id), ...raw }));
}

export function MessageBox({ session: { id } }: { session: Session }) {
  const draft = useMemo(() => stored(`message:${id}`, ""), [id]);
  const [images, setImages] = useState<Attachment[]>([]);
  const [uploads, setUploads] = useState(0);
  const [uploadProblem, setUploadProblem] = useState<string>();
  const { run, busy, problem } = useAction();
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const ready = !busy && uploads === 0 && (draft.value.trim() !== "" || images.length > 0);
  useCommands([{ label: "Write a message", keys: "m", run: () => field.current?.focus() }]);

  function attach(files: FileList | null | undefined, event?: Event) {
    for (const file of files ?? []) {
      event?.preventDefault();
      setUploadProblem(undefined);
      setUploads((n) => n + 1);
      upload(id, file)
        .then((image) =>
          setImages((all) => [...all, { id: image.id, preview: URL.createObjectURL(file) }]),
        )
        .catch((error) => setUploadProblem(messageOf(error)))
        .finally(() => setUploads((n) => n - 1));
    }
  }

  function remove(gone: Attachment[]) {
    for (const { preview } of gone) URL.revokeObjectURL(preview);
    setImages((all) => all.filter((image) => !gone.includes(image)));
  }

  function edit(text: string) {
    draft.value = draft.value ? `${draft.value}\n\n${text}` : text;
    field.current?.focus();
  }

  async function send() {
    const body = { text: draft.value, images: images.map((image) => image.id) };
    await call(api.POST("/api/sessions/{id}/reply", { ...withId(id), body }));
    if (draft.value.startsWith(body.text)) draft.value = draft.value.slice(body.text.length);
    remove(images);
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
      <Problem text={problem ?? uploadProblem} />
      {images.length > 0 && (
        <div class="row">
          {images.map((image, n) => (
            <button
              type="button"
              key={image.preview}
              class="attachment"
              aria-label={`Remove image ${n + 1}`}
              onClick={() => remove([image])}
            >
              <img src={image.preview} alt="" />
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
          onPaste={(event) => attach(event.clipboardData?.files, event)}
          onDrop={(event) => attach(event.dataTransfer?.files, event)}
        />
        <input
          ref={picker}
          hidden
          multiple
          type="file"
          accept="image/png,image/jpeg,image/gif,image/webp"
          onChange={({ currentTarget }) => {
            attach(currentTarget.files);
            currentTarget.value = "";
          }}
        />
        <button
          type="button"
          class="quiet icon"
          aria-label="Attach an image"
          title="Attach an image"
          onClick={() => picker.current?.click()}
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

// The images that go with an unsent message. The server holds them, and the draft keeps their ids.
import { signal } from "@preact/signals";
import { api, call, messageOf, withId } from "../api/client";
import { draftOf } from "../state/drafts";

const NO_IMAGES: string[] = [];

export const attachedTo = (sessionId: string) => draftOf(`images:${sessionId}`, NO_IMAGES);

/** By session id. An upload goes on after its message box has closed. */
export const uploads = signal<Record<string, { running: number; problem?: string }>>({});

function noteUpload(sessionId: string, change: number, problem: string | undefined) {
  const running = (uploads.value[sessionId]?.running ?? 0) + change;
  uploads.value = { ...uploads.value, [sessionId]: { running, problem } };
}

export const clearUploadProblem = (sessionId: string) => noteUpload(sessionId, 0, undefined);

export async function attach(sessionId: string, file: File) {
  const raw = {
    body: file as never,
    bodySerializer: () => file,
    headers: { "Content-Type": file.type },
  };
  noteUpload(sessionId, 1, undefined);
  try {
    const { id } = await call(
      api.POST("/api/sessions/{id}/images", { ...withId(sessionId), ...raw }),
    );
    const attached = attachedTo(sessionId);
    attached.value = [...attached.value, id];
    noteUpload(sessionId, -1, uploads.value[sessionId]?.problem);
  } catch (error) {
    noteUpload(sessionId, -1, messageOf(error));
  }
}

export function detach(sessionId: string, imageIds: string[]) {
  const attached = attachedTo(sessionId);
  const left = attached.value.filter((id) => !imageIds.includes(id));
  attached.value = left.length > 0 ? left : NO_IMAGES;
}

export const fetchAttached = (id: string, imageId: string) =>
  call(
    api.GET("/api/sessions/{id}/images/{imageId}", {
      params: { path: { id, imageId } },
      parseAs: "blob",
    }),
  );

import { toast } from "./toasts";

export async function copy(text: string) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    if (!copyWithoutHttps(text)) {
      toast({ text: "The browser refused to copy. Select the text and copy it.", failed: true });
      return;
    }
  }
  toast({ text: "Copied." });
}

function copyWithoutHttps(text: string): boolean {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("copy", fill, true);
  const copied = document.execCommand("copy");
  removeEventListener("copy", fill, true);
  return copied;
}

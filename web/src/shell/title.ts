import { effect, signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { signedOut } from "../api/client";
import { needCount, unreadCount } from "../state/needs";
import { link } from "../state/stream";

const subject = signal("");

export function useTitle(title: string) {
  useEffect(() => {
    subject.value = title;
    return () => {
      if (subject.value === title) subject.value = "";
    };
  }, [title]);
}

effect(() => {
  const waiting = signedOut.value ? 0 : needCount.value;
  const parts = [
    link.value === "offline" && "Offline",
    unreadCount.value > 0 && `${unreadCount.value} finished`,
    subject.value,
  ];
  const words = [...(signedOut.value ? ["Sign in"] : parts.filter(Boolean)), "Shepherd"];
  document.title = (waiting ? `(${waiting}) ` : "") + words.join(" · ");
  navigator.setAppBadge?.(waiting).catch(() => {});
});

// The browser's screen size, pointer type, theme and visibility.
import { computed, effect, signal } from "@preact/signals";
import { stored } from "./stored";

function media(query: string) {
  const list = matchMedia(query);
  const matches = signal(list.matches);
  list.addEventListener("change", () => {
    matches.value = list.matches;
  });
  return matches;
}

export const isWide = media("(min-width: 1200px)");
export const isPhone = media("(max-width: 760px), (pointer: coarse)");
const isShortAndWide = media("(max-height: 480px) and (min-width: 560px)");
/** A tablet's window is as short while its keyboard is up, but its layout must not change then. */
export const isLandscapePhone = computed(
  () => isShortAndWide.value && Math.min(screen.width, screen.height) <= 480,
);
export const isApple = /Mac|iPhone|iPad/.test(navigator.platform);

export type Theme = "system" | "light" | "dark";
export const theme = stored<Theme>("theme", "system");
effect(() => {
  document.documentElement.dataset.theme = theme.value;
});

export const isVisible = signal(!document.hidden);
export const isFocused = signal(document.hasFocus());
for (const name of ["visibilitychange", "focus", "blur"]) {
  addEventListener(name, () => {
    isVisible.value = !document.hidden;
    isFocused.value = document.hasFocus();
  });
}

// iOS lays its keyboard over the page instead of shrinking it.
visualViewport?.addEventListener("resize", () => {
  if (visualViewport?.scale !== 1) return;
  document.documentElement.style.setProperty("--visible-height", `${visualViewport.height}px`);
  scrollTo(0, 0);
});

// The first click of a double click often changes the page, so that the second would repeat its
// action or land on another control, such as the same button in the next row.

/** Ignore the second click on any button or link that is not marked `data-repeatable`. */
export function ignoreSecondClick(event: MouseEvent) {
  if (event.detail < 2 || !(event.target instanceof Element)) return;
  const control = event.target.closest("button, a");
  if (!control || control.closest("[data-repeatable]")) return;
  event.preventDefault();
  event.stopPropagation();
}

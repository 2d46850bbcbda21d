/**
 * A button acts on the first click of a double click. By the second, another may have taken its place: Stop that of
 * Send, or the next call's Allow that of this one's.
 */
export function ignoreSecondClicks(): void {
  const check = (event: MouseEvent): void => {
    if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("button"))) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", check, { capture: true });
}

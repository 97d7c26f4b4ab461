function light(event) {
  const target = event.target.closest("[data-region]");
  for (const lit of document.querySelectorAll(".lit")) lit.classList.remove("lit");
  if (!target) return;
  for (const twin of document.querySelectorAll(`[data-region="${target.dataset.region}"]`)) {
    twin.classList.add("lit");
    if (twin === target || !twin.classList.contains("region")) continue;
    // Only the text column moves. Scrolling the window would pull the box from under the pointer.
    const column = twin.parentElement;
    const { top, bottom } = twin.getBoundingClientRect();
    const view = column.getBoundingClientRect();
    if (top < Math.max(view.top, 0) || bottom > Math.min(view.bottom, innerHeight)) {
      column.scrollTop += top - Math.max(view.top, 0) - 40;
    }
  }
}
document.addEventListener("mouseover", light);
document.addEventListener("focusin", light);

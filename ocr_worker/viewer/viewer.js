// Lights the two sides of a region or a warning together, and steps from warning to warning.
const headerHeight = () => document.querySelector("header").getBoundingClientRect().bottom;

// Only the text column moves. Scrolling the window would pull a box from under the pointer.
function showInColumn(element) {
  const column = element.closest(".texts");
  if (!column) return;
  const [own, view] = [element.getBoundingClientRect(), column.getBoundingClientRect()];
  const [top, bottom] = [Math.max(view.top, headerHeight()), Math.min(view.bottom, innerHeight)];
  if (own.top < top || own.bottom > bottom) column.scrollTop += own.top - top - Math.max(0, bottom - top - own.height) / 3;
}

// A warning with no box of its own is shown at its region's.
function placeOf(element) {
  const [section, region] = [element.closest("section"), element.closest(".region")];
  const flag = element.dataset.flag && section?.querySelector(`.flag[data-flag="${element.dataset.flag}"]`);
  return flag || (region && section.querySelector(`.box[data-region="${region.dataset.region}"]`));
}

function light(target) {
  for (const lit of document.querySelectorAll(".lit")) lit.classList.remove("lit");
  const own = target.closest("[data-flag], [data-region]");
  const section = own?.closest("section");
  if (!section) return;
  const twins = (name, value) => (value ? [...section.querySelectorAll(`[data-${name}="${value}"]`)] : []);
  const flagged = twins("flag", own.dataset.flag);
  const region = [own, ...flagged].map((each) => each.closest("[data-region]")).find(Boolean);
  // A warning's own box says more than its region's.
  const hasBox = flagged.some((each) => each.matches(".flag"));
  const all = [...flagged, ...twins("region", region?.dataset.region).filter((each) => !hasBox || each.matches(".region"))];
  for (const each of all) each.classList.add("lit");
  const text = all.find((each) => each.matches(".region"));
  if (text && own.closest(".sheet")) showInColumn(text);
}
document.addEventListener("mousemove", (event) => light(event.target));
document.addEventListener("focusin", (event) => light(event.target));

// A section that is far away has no layout yet, so it is brought near first.
function reveal(place, text) {
  const section = (place ?? text).closest("section");
  if (section) section.style.contentVisibility = "visible";
  if (!place) showInColumn(text);
  (place ?? text).scrollIntoView({ block: "center", inline: "nearest" });
  if (place) showInColumn(text);
}

// A note needs no look, so the steps pass over it.
const notes = () => [...document.querySelectorAll(".warning[data-flag]")];
let currentNote = null;

function goToWarning(note) {
  const place = placeOf(note);
  for (const old of document.querySelectorAll(".current")) old.classList.remove("current");
  for (const each of [note, place]) each?.classList.add("current");
  currentNote = note;
  const all = notes();
  document.getElementById("step").textContent = all.includes(note) ? `${all.indexOf(note) + 1} of ${all.length}: ${note.textContent}` : "";
  note.focus({ preventScroll: true });
  reveal(place, note);
}

function stepWarnings(by) {
  const all = notes();
  const index = all.indexOf(currentNote);
  if (all.length) goToWarning(all.at(index < 0 ? Math.min(by, 0) : (index + by) % all.length));
}

function offerSteps() {
  if (!currentNote?.isConnected) document.getElementById("step").textContent = "";
  document.querySelector("header nav").hidden = !notes().length;
}

document.getElementById("next").addEventListener("click", () => stepWarnings(1));
document.getElementById("previous").addEventListener("click", () => stepWarnings(-1));
document.addEventListener("click", ({ target }) => {
  const name = target.closest(".flag")?.dataset.flag;
  const within = target.closest("article") ?? document;
  const note = name ? within.querySelector(`p[data-flag="${name}"]`) : target.closest("p[data-flag]");
  if (note && getSelection().isCollapsed) goToWarning(note);
});
document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "n" || event.key === "p") stepWarnings(event.key === "n" ? 1 : -1);
  if (event.key === "Enter" && event.target.matches(".warning[data-flag]")) goToWarning(event.target);
});
offerSteps();

// The index links to the first page that needs a look.
addEventListener("load", () => {
  const note = document.getElementById(location.hash.slice(1))?.querySelector(".warning[data-flag]");
  if (note) goToWarning(note);
});

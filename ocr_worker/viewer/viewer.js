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

// Searching and marking compare only letters and digits, because the shown text and the words differ in all else.
function letters(text) {
  return text.normalize("NFKD").toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
}

// A region's letters as they are shown and as its words have them, with the source of each.
const indexes = new WeakMap();
function indexOf(region) {
  if (indexes.has(region)) return indexes.get(region);
  const index = { shown: "", places: [], printed: "", words: [] };
  const nodes = document.createTreeWalker(region.querySelector("[dir]"), NodeFilter.SHOW_TEXT);
  for (let node; (node = nodes.nextNode()); ) {
    let offset = 0;
    for (const character of node.data) {
      const own = letters(character);
      index.shown += own;
      for (let count = 0; count < own.length; count++) index.places.push([node, offset, offset + character.length]);
      offset += character.length;
    }
  }
  for (const word of JSON.parse(region.dataset.words ?? "[]")) {
    const own = letters(word[0]);
    index.printed += own;
    for (let count = 0; count < own.length; count++) index.words.push(word);
  }
  indexes.set(region, index);
  return index;
}

function* startsOf(wanted, text) {
  for (let start = text.indexOf(wanted); start >= 0; start = text.indexOf(wanted, start + wanted.length)) yield start;
}

function rangeOf(index, start, length) {
  const range = new Range();
  const [first, last] = [index.places[start], index.places[start + length - 1]];
  range.setStart(first[0], first[1]);
  range.setEnd(last[0], last[2]);
  return range;
}

const [found, invented] = [new Highlight(), new Highlight()];
CSS.highlights.set("found", found).set("invented", invented);

function markInvented(root) {
  for (const region of root.querySelectorAll("[data-invented]")) {
    const index = indexOf(region);
    const pattern = index.words.map((word) => (word.length > 1 ? "." : "x")).join("");
    for (const run of pattern.matchAll(/x+/g)) {
      const starts = [...startsOf(index.printed.substr(run.index, run[0].length), index.shown)];
      starts.sort((first, second) => Math.abs(first - run.index) - Math.abs(second - run.index));
      if (starts.length) invented.add(rangeOf(index, starts[0], run[0].length));
    }
  }
}
markInvented(document);

const MOST_MATCHES = 2000;
let current = -1;

function search(text) {
  const wanted = letters(text);
  found.clear();
  current = -1;
  for (const old of document.querySelectorAll(".match")) old.remove();
  for (const region of wanted ? document.querySelectorAll(".region") : []) {
    const index = indexOf(region);
    const starts = [...startsOf(wanted, index.shown)];
    if (!starts.length || found.size > MOST_MATCHES) continue;
    for (const start of starts) found.add(rangeOf(index, start, wanted.length));
    const words = new Set([...startsOf(wanted, index.printed)].flatMap((at) => index.words.slice(at, at + wanted.length)));
    const outline = document.querySelector(`.box[data-region="${region.dataset.region}"]`);
    const styles = [...words]
      .flatMap((word) => word.slice(1))
      .map(([left, top, right, bottom]) => `inset:${top / 10}% ${100 - right / 10}% ${100 - bottom / 10}% ${left / 10}%`);
    // Where the words have no boxes, the whole region lights up.
    for (const style of outline ? (styles.length ? styles : [outline.style.cssText]) : []) {
      const match = Object.assign(document.createElement("div"), { className: "match" });
      match.style.cssText = style;
      outline.parentElement.append(match);
    }
  }
  const count = found.size > MOST_MATCHES ? `over ${MOST_MATCHES}` : found.size;
  document.querySelector("header output").value = wanted ? `${count} found` : "";
}

const searchField = document.querySelector("header input[type=search]");
searchField.addEventListener("input", () => search(searchField.value));
searchField.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !found.size) return;
  current = (current + (event.shiftKey ? found.size - 1 : 1)) % found.size;
  [...found][current].startContainer.parentElement.scrollIntoView({ block: "center" });
});

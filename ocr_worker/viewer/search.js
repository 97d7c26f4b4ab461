// Finds text on both sides, and marks the words that warnings are about. A page is marked when it comes into view.
const [found, invented, doubted] = [new Highlight(), new Highlight(), new Highlight()];
CSS.highlights.set("found", found).set("invented", invented).set("doubted", doubted);

function textNodesOf(region) {
  const walker = document.createTreeWalker(region.querySelector("[dir]"), NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes;
}

const shownTexts = new WeakMap();
function shownText(region) {
  if (!shownTexts.has(region)) shownTexts.set(region, searchable(textNodesOf(region).map((node) => node.data)));
  return shownTexts.get(region);
}

// A function from a stretch of the region's searchable text to its range on the page.
function rangesIn(region) {
  const [nodes, sources] = [textNodesOf(region), []];
  searchable(nodes.map((node) => node.data), sources);
  return (start, length) => {
    const range = new Range();
    const [first, last] = [sources[start], sources[start + length - 1] ?? sources.at(-1)];
    range.setStart(nodes[first[0]], first[1]);
    range.setEnd(nodes[last[0]], last[2]);
    return range;
  };
}

// Each word is its text, and then its boxes.
const wordsOf = (region) => JSON.parse(region.dataset.words ?? "[]");

function markWarnedWords(root) {
  for (const region of root.querySelectorAll("[data-invented]")) {
    const [words, rangeOf] = [wordsOf(region), rangesIn(region)];
    const textOf = (start, end) => searchable(words.slice(start, end).map((word) => word[0]));
    const pattern = words.map((word) => (word.length > 1 ? "." : "x")).join("");
    for (const { 0: run, index } of pattern.matchAll(/x+/g)) {
      const [wanted, near] = [textOf(index, index + run.length), textOf(0, index).length];
      const starts = startsOf(wanted, shownText(region)).sort((one, two) => Math.abs(one - near) - Math.abs(two - near));
      if (starts.length) invented.add(rangeOf(starts[0], wanted.length));
    }
  }
  for (const region of root.querySelectorAll("[data-doubted]")) {
    const [text, rangeOf] = [shownText(region), rangesIn(region)];
    for (const [word, earlier] of JSON.parse(region.dataset.doubted)) {
      const wanted = searchable([word]);
      const start = startsOf(wanted, text).filter((each) => !/[.,]/.test(text[each + wanted.length] ?? ""))[earlier];
      if (start !== undefined) doubted.add(rangeOf(start, wanted.length));
    }
  }
}
markWarnedWords(document);

let [wanted, hits, currentHit] = ["", [], -1];
// For each section that is not marked yet: its regions' hits.
let unmarked = new Map();
const inView = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) mark(target);
});

function mark(section) {
  inView.unobserve(section);
  for (const own of unmarked.get(section) ?? []) {
    const [{ region }] = own;
    const [words, sources, rangeOf] = [wordsOf(region), [], rangesIn(region)];
    const starts = startsOf(wanted, searchable(words.map((word) => word[0]), sources));
    const outline = section.querySelector(`.box[data-region="${region.dataset.region}"]`);
    own.forEach((hit, number) => {
      found.add((hit.range = rangeOf(hit.start, wanted.length)));
      const indexes = number < starts.length ? sources.slice(starts[number], starts[number] + wanted.length) : [];
      const styles = [...new Set(indexes.map(([index]) => index))]
        .flatMap((index) => words[index].slice(1))
        .map(([left, top, right, bottom]) => `inset:${top / 10}% ${100 - right / 10}% ${100 - bottom / 10}% ${left / 10}%`);
      // Where the words have no boxes, the whole region lights up.
      for (const style of !outline ? [] : styles.length ? styles : number ? [] : [outline.style.cssText]) {
        const match = Object.assign(document.createElement("div"), { className: "match" });
        match.style.cssText = style;
        outline.parentElement.append(match);
        hit.place ??= match;
      }
    });
  }
  unmarked.delete(section);
}

function search(text) {
  [wanted, hits, currentHit, unmarked] = [searchable([text]), [], -1, new Map()];
  found.clear();
  inView.disconnect();
  for (const old of document.querySelectorAll(".match")) old.remove();
  for (const section of wanted ? document.querySelectorAll("section") : []) {
    const byRegion = [...section.getElementsByClassName("region")]
      .map((region) => startsOf(wanted, shownText(region)).map((start) => ({ region, start })))
      .filter((own) => own.length);
    if (!byRegion.length) continue;
    unmarked.set(section, byRegion);
    for (const hit of byRegion.flat()) hits.push(hit);
    inView.observe(section);
  }
  if (hits.length) mark(hits[0].region.closest("section"));
  document.querySelector("header output").value = wanted ? `${hits.length} found` : "";
}

function showHit(hit) {
  mark(hit.region.closest("section"));
  const { range } = hit;
  const text = { closest: (selector) => hit.region.closest(selector), getBoundingClientRect: () => range.getBoundingClientRect() };
  // A cell of a wide table may lie beyond the column's side.
  range.startContainer.parentElement.scrollIntoView({ block: "nearest", inline: "nearest" });
  reveal(hit.place ?? hit.region, text);
}

function stepHits(by) {
  currentHit = currentHit < 0 && by < 0 ? hits.length - 1 : (currentHit + by + hits.length) % hits.length;
  showHit(hits[currentHit]);
  document.querySelector("header output").value = `${currentHit + 1} of ${hits.length}`;
}

const searchField = document.querySelector("header input[type=search]");
searchField.addEventListener("input", () => {
  search(searchField.value);
  if (hits.length) showHit(hits[0]);
});
searchField.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && hits.length) stepHits(event.shiftKey ? -1 : 1);
});
// After Back, the browser fills the field in again, but sends no event for it.
addEventListener("pageshow", () => setTimeout(() => searchField.value && search(searchField.value)));

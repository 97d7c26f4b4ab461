const byId = (id) => document.getElementById(id);
const element = (name, properties) => Object.assign(document.createElement(name), properties);
const typed = byId("typed");
// In milliseconds. A decision that follows another so soon is the second half of a double tap.
const DOUBLE_TAP = 300;
// What accepting a doubt that is about no single value says, by its code.
const ACCEPTING = {
  check_failed: "Accept that the rule fails",
  check_not_run: "Accept it unchecked",
  duplicate: "It is no duplicate",
  several_documents: "It is one document",
  row_missing: "It is no item",
};
// The doubt that is shown, and the index of its value that typing replaces.
let [doubt, chosen, isWaiting, decidedAt] = [null, 0, false, -Infinity];
// The whole page's width, in widths of its frame. With 0, only the enlarged place is shown.
let zoom = 0;

function say(text, isBad = false) {
  Object.assign(byId("state"), { textContent: text, className: isBad ? "warning" : "" });
}

function label(id, text) {
  byId(id).firstChild.textContent = text || "";
  byId(id).hidden = !text;
}

const quoted = (text) => `“${text.length > 40 ? `${text.slice(0, 40)}…` : text}”`;

async function call(name, more = {}) {
  const body = JSON.stringify({ id: doubt?.id, value: chosen, ...more });
  try {
    return await (await fetch(name, { method: "POST", body, headers: { "Content-Type": "application/json" } })).json();
  } catch {
    return { error: "The review has ended. Start it again with ocr-worker review; all earlier decisions are saved." };
  }
}

async function showPrint() {
  const [asked, { box }, frame] = [[doubt, chosen, !!zoom], doubt.values[chosen], byId("print")];
  frame.replaceChildren();
  frame.className = zoom ? "whole" : "";
  byId("whole").textContent = zoom ? "Show only this place" : "Show the whole page";
  byId("whole").hidden = !box;
  byId("closer").hidden = byId("further").hidden = !zoom;
  const { picture, error } = await call("picture", { whole_page: !!zoom });
  if (asked[0] !== doubt || asked[1] !== chosen || asked[2] !== !!zoom) return;
  if (!picture) return frame.replaceChildren(error);
  const image = element("img", { src: picture, alt: "The print", onload: showZoom });
  const [sheet, place] = [element("div", { className: "sheet" }), element("div", { className: "flag" })];
  const sides = box && { left: box[0], top: box[1], width: box[2] - box[0], height: box[3] - box[1] };
  for (const [name, size] of Object.entries(sides ?? {})) place.style[name] = `${size / 10}%`;
  sheet.append(...(zoom ? [image, ...(box ? [place] : [])] : []));
  frame.replaceChildren(zoom ? sheet : image);
}

// The place stays in the middle. Where there is none, what was in the middle does.
function showZoom() {
  const [frame, sheet, box] = [byId("print"), document.querySelector("#print .sheet"), doubt?.values[chosen].box];
  if (!sheet) return;
  const middle = (start, shown, whole) => (start + shown / 2) / whole;
  const x = box ? (box[0] + box[2]) / 2000 : middle(frame.scrollLeft, frame.clientWidth, frame.scrollWidth);
  const y = box ? (box[1] + box[3]) / 2000 : middle(frame.scrollTop, frame.clientHeight, frame.scrollHeight);
  sheet.style.width = `${100 * zoom}%`;
  frame.scrollTo(x * frame.scrollWidth - frame.clientWidth / 2, y * frame.scrollHeight - frame.clientHeight / 2);
  byId("further").disabled = zoom <= 0.5;
  byId("closer").disabled = zoom >= 8;
}

// Wide enough to read a page's small print, on a phone too, unless that would cut off the place.
function readableZoom() {
  const { box } = doubt.values[chosen];
  return Math.max(1, Math.min(850 / byId("print").clientWidth, box ? 900 / (box[2] - box[0]) : Infinity));
}

function readingsOf(value) {
  if (doubt.asks === "rule") return doubt.values.map((each) => [each.pointer, each.text || "(nothing)"]);
  if (doubt.asks === "row") return doubt.row;
  if (doubt.asks === "field") return doubt.second_reading ? [["The print", doubt.second_reading]] : [];
  if (doubt.asks === "nothing" || doubt.candidates.length) return [];
  const [own, other] = doubt.is_mended ? ["Mended to", "First reading"] : ["The model", doubt.code === "other_value_printed" ? "The print" : "Second reader"];
  return [[own, value.text || "(nothing)"], ...(doubt.second_reading ? [[other, doubt.second_reading]] : [])];
}

function showDoubt() {
  const value = doubt.values[chosen];
  const where = [`${doubt.position}.`, doubt.document, `· page ${value.page}`, doubt.asks !== "field" && value.pointer && `· ${value.pointer}`];
  byId("where").textContent = where.filter(Boolean).join(" ");
  Object.assign(byId("verdict"), { textContent: doubt.verdict, className: `verdict ${doubt.verdict}` });
  const marked = element("mark", { textContent: value.text || "…" });
  byId("line").replaceChildren(...(doubt.line.some(Boolean) ? [`${doubt.line[0]} `, marked, ` ${doubt.line[1]}`] : []));
  byId("message").textContent = doubt.code === "number_doubted" ? "" : doubt.message;
  const rows = readingsOf(value).flatMap(([name, text], index) => [
    element("dt", { textContent: name }),
    element("dd", doubt.asks === "rule" ? { textContent: text, className: index === chosen ? "choice chosen" : "choice", onclick: () => choose(index) } : { textContent: text }),
  ]);
  byId("readings").replaceChildren(...rows);
  const candidates = doubt.candidates.map(({ text, name }) => element("button", { textContent: `Take ${name}`, onclick: () => send(text) }));
  byId("candidates").replaceChildren(...candidates);
  const fields = doubt.asks === "field" ? doubt.values : [];
  byId("field").replaceChildren(...fields.map((each) => element("option", { textContent: `${each.pointer}: ${each.text || "empty"}` })));
  byId("field").selectedIndex = chosen;
  byId("giving").hidden = !fields.length;
  zoom = value.box ? 0 : readableZoom();
  showButtons();
  showPrint();
}

// What Enter does: its words, and the text that it sends. Null accepts the doubt as it stands.
function mainChoice() {
  const [text, value] = [typed.value.trim(), doubt.values[chosen]];
  if (!text && doubt.decision) return ["Keep that decision", undefined];
  if (doubt.asks === "row") return ["Add this row", doubt.second_reading];
  if (doubt.asks === "print" && (text || doubt.second_reading)) return [`Add ${quoted(text || doubt.second_reading)}`, text || doubt.second_reading];
  if (text && doubt.asks !== "nothing") return [value.pointer ? `Set ${value.pointer} to ${quoted(text)}` : `Change it to ${quoted(text)}`, text];
  if (doubt.asks === "print") return ["Leave it out", null];
  if (doubt.asks === "field") return ["No field needs it", null];
  return [ACCEPTING[doubt.code] ?? (doubt.asks !== "value" ? "Accept it as it is" : value.text ? `Keep ${quoted(value.text)}` : "Leave it empty"), null];
}

// The same for the one other way to settle it, if there is any.
function otherChoice() {
  if (doubt.decision) return [];
  if (doubt.can_be_removed) return ["Remove these words", ""];
  if (doubt.asks === "row") return [ACCEPTING.row_missing, null];
  return doubt.asks === "print" && mainChoice()[1] ? ["Leave it out", null] : [];
}

function showButtons() {
  const isOffered = doubt?.second_reading && ["value", "print", "field"].includes(doubt.asks) && !doubt.candidates.length;
  label("decide", doubt && mainChoice()[0]);
  label("instead", doubt && otherChoice()[0]);
  label("other", doubt?.asks === "rule" ? doubt.values.length > 1 && "Choose the next value" : isOffered && `Fill in ${quoted(doubt.second_reading)}`);
}

async function showSaving() {
  const { saved, trouble } = doubt ? {} : await call("saved");
  if (doubt || saved === undefined) return;
  say(trouble || (saved ? "Every output is up to date. Ctrl-C in the terminal ends the review." : "Writing the outputs…"), !!trouble);
  if (!saved) setTimeout(showSaving, 400);
}

// A decision that comes before the answer is dropped, so that no doubt is accepted unseen. What is typed then is kept.
async function go(name, more) {
  if (isWaiting) return;
  const before = typed.value;
  [isWaiting, typed.value] = [true, ""];
  const answer = await call(name, more);
  isWaiting = false;
  // A decision on a stale view is refused, and comes back with the doubt as it is now.
  if (answer.total === undefined) {
    typed.value = before + typed.value;
    return say(answer.error, true);
  }
  doubt = answer.doubt;
  scrollTo(0, 0);
  chosen = doubt?.asks === "rule" ? doubt.values.length - 1 : 0;
  const canType = !!doubt && !["nothing", "row"].includes(doubt.asks);
  byId("progress").textContent = `${answer.settled.toLocaleString("en")} of ${answer.total.toLocaleString("en")} settled`;
  const ending = answer.total ? "All doubts are settled." : "There are no doubts.";
  Object.assign(byId("end"), { hidden: !!doubt, textContent: doubt ? "" : ending });
  byId("doubt").hidden = byId("skip").disabled = !doubt;
  Object.assign(typed, { value: canType ? typed.value : "", hidden: !canType, placeholder: "Type what is printed" });
  typed.focus({ preventScroll: true });
  label("undo", answer.latest ? `Undo: ${answer.latest}` : "Nothing to undo");
  byId("undo").disabled = !answer.latest;
  say(answer.error ?? answer.message ?? doubt?.decision ?? "", !!answer.error);
  if (doubt) return showDoubt();
  showButtons();
  if (!answer.error && !answer.message) showSaving();
}

// Text that has been typed shows that the doubt was seen.
function send(text) {
  if (isWaiting || (!typed.value && performance.now() - decidedAt < DOUBLE_TAP)) return;
  decidedAt = performance.now();
  text === undefined ? go("skip") : go("decide", { typed: text });
}

function choose(index) {
  chosen = (index + doubt.values.length) % doubt.values.length;
  showDoubt();
  typed.focus({ preventScroll: true });
}

function chooseOther(by) {
  if (doubt?.asks === "rule") return choose(chosen + by);
  if (doubt && !typed.hidden) typed.value = by > 0 ? (doubt.second_reading ?? "") : doubt.values[chosen].text;
  showButtons();
  typed.focus({ preventScroll: true });
}

const decide = () => doubt && send(mainChoice()[1]);

document.addEventListener("keydown", (event) => {
  const [isEmpty, withControl] = [!typed.value, event.ctrlKey || event.metaKey];
  if (event.target.matches("select") && event.key !== "Enter") return;
  const action = withControl
    ? event.key.toLowerCase() === "z" && isEmpty && (() => go("undo"))
    : {
        Enter: !event.target.matches("button") && !event.isComposing && (event.repeat ? () => {} : decide),
        ArrowDown: () => chooseOther(1),
        ArrowUp: () => chooseOther(-1),
        ArrowLeft: isEmpty && !event.altKey && (() => go("back")),
        ArrowRight: isEmpty && !event.altKey && (() => go("skip")),
        Escape: () => ((typed.value = ""), showButtons()),
      }[event.key];
  if (action) {
    event.preventDefault();
    action();
  } else if (event.key.length === 1 && event.key !== " " && !withControl) {
    typed.focus();
  }
});
typed.addEventListener("input", showButtons);
byId("field").addEventListener("change", (event) => {
  typed.value ||= doubt.second_reading ?? "";
  chosen = event.target.selectedIndex;
  showButtons();
});
const clicks = {
  decide,
  instead: () => send(otherChoice()[1]),
  other: () => chooseOther(1),
  whole: () => ((zoom = zoom ? 0 : readableZoom()), showPrint()),
  closer: () => ((zoom *= 1.5), showZoom()),
  further: () => ((zoom /= 1.5), showZoom()),
  ...Object.fromEntries(["back", "skip", "undo"].map((name) => [name, () => go(name)])),
};
for (const [id, action] of Object.entries(clicks)) {
  // The focus leaves the button, so that Enter goes on deciding.
  byId(id).addEventListener("click", (event) => (event.currentTarget.blur(), action()));
}
go("start");

const byId = (id) => document.getElementById(id);
const element = (name, properties) => Object.assign(document.createElement(name), properties);
const typed = byId("typed");
// The doubt that is shown, and the index of its value that typing replaces.
let [doubt, chosen, isWaiting] = [null, 0, false];

function say(text, isBad = false) {
  Object.assign(byId("state"), { textContent: text, className: isBad ? "warning" : "" });
}

async function call(name, more = {}) {
  const body = JSON.stringify({ id: doubt?.id, value: chosen, ...more });
  try {
    return await (await fetch(name, { method: "POST", body, headers: { "Content-Type": "application/json" } })).json();
  } catch {
    return { error: "The review has ended. Start it again with ocr-worker review; all earlier decisions are saved." };
  }
}

async function showPrint() {
  const asked = [doubt, chosen];
  byId("print").replaceChildren();
  const { picture, error } = await call("picture");
  if (asked[0] !== doubt || asked[1] !== chosen) return;
  byId("print").replaceChildren(picture ? element("img", { src: picture, alt: "The print" }) : error);
}

function showDoubt() {
  const [value, isRule] = [doubt.values[chosen], doubt.is_rule];
  const where = [`${doubt.position}.`, doubt.document, `· page ${value.page}`, value.pointer && `· ${value.pointer}`];
  byId("where").textContent = where.filter(Boolean).join(" ");
  Object.assign(byId("verdict"), { textContent: doubt.verdict, className: `verdict ${doubt.verdict}` });
  const marked = element("mark", { textContent: value.text || "…" });
  byId("line").replaceChildren(...(doubt.line.some(Boolean) ? [`${doubt.line[0]} `, marked, ` ${doubt.line[1]}`] : []));
  byId("message").textContent = doubt.code === "number_doubted" ? "" : doubt.message;
  const isMended = doubt.is_mended;
  const [own, other] = isMended ? ["Mended to", "First reading"] : doubt.code === "values_disagree" ? ["Kept", "Another page"] : ["The model", "Second reader"];
  const readings = isRule
    ? doubt.values.map((each) => [each.pointer, each.text])
    : !doubt.can_be_typed
      ? []
      : [[own, value.text || "(nothing)"], ...(doubt.second_reading ? [[other, doubt.second_reading]] : [])];
  const rows = readings.flatMap(([name, text], index) => [
    element("dt", { textContent: name }),
    element("dd", { textContent: text, className: isRule && index === chosen ? "chosen" : "" }),
  ]);
  byId("readings").replaceChildren(...rows);
  byId("other").firstChild.data = isRule ? "Next value " : isMended ? "First reading " : "Second reading ";
  byId("other").disabled = !isRule && !doubt.second_reading;
  showPrint();
}

function showTyping() {
  byId("decide").firstChild.data = typed.value.trim() ? "Correct " : "Accept ";
}

async function showSaving() {
  const { saved, trouble } = doubt ? {} : await call("saved");
  if (doubt || saved === undefined) return;
  say(trouble || (saved ? "Every output is up to date. Ctrl-C in the terminal ends the review." : "Writing the outputs…"), !!trouble);
  if (!saved) setTimeout(showSaving, 400);
}

// A key that comes before the answer is dropped, so that no doubt is accepted unseen.
async function go(name, more) {
  if (isWaiting) return;
  isWaiting = true;
  const answer = await call(name, more);
  isWaiting = false;
  typed.focus();
  // A decision on a stale view is refused, and comes back with the doubt as it is now.
  if (answer.total === undefined) return say(answer.error, true);
  doubt = answer.doubt;
  chosen = doubt ? doubt.values.length - 1 : 0;
  byId("progress").textContent = `${answer.settled.toLocaleString("en")} of ${answer.total.toLocaleString("en")} settled`;
  Object.assign(byId("end"), { hidden: !!doubt, textContent: answer.total ? "All doubts are settled." : "There are no doubts." });
  byId("doubt").hidden = !doubt;
  for (const id of ["decide", "skip", "other"]) byId(id).disabled = !doubt;
  Object.assign(typed, { value: "", readOnly: !doubt?.can_be_typed, placeholder: doubt?.can_be_typed ? "Type a correction" : "" });
  byId("remove").hidden = !doubt?.can_be_removed || !!doubt.decision;
  showTyping();
  say(answer.error ?? answer.message ?? doubt?.decision ?? "", !!answer.error);
  if (doubt) showDoubt();
  else if (!answer.error && !answer.message) showSaving();
}

function decide() {
  const text = typed.value.trim();
  // On a doubt that is settled already, Enter alone keeps that decision.
  if (doubt) doubt.decision && !text ? go("skip") : go("decide", { typed: text || null });
}

function chooseOther(by) {
  if (doubt?.is_rule) {
    chosen = (chosen + by + doubt.values.length) % doubt.values.length;
    showDoubt();
  } else if (doubt?.can_be_typed) {
    typed.value = by > 0 ? (doubt.second_reading ?? "") : doubt.values[0].text;
  }
  showTyping();
  typed.focus();
}

document.addEventListener("keydown", (event) => {
  const isEmpty = !typed.value;
  const withControl = event.ctrlKey || event.metaKey;
  const action = withControl
    ? event.key.toLowerCase() === "z" && isEmpty && (() => go("undo"))
    : {
        Enter: !event.target.matches("button") && !event.isComposing && (event.repeat ? () => {} : decide),
        ArrowDown: () => chooseOther(1),
        ArrowUp: () => chooseOther(-1),
        ArrowLeft: isEmpty && !event.altKey && (() => go("back")),
        ArrowRight: isEmpty && !event.altKey && (() => go("skip")),
        Escape: () => ((typed.value = ""), showTyping()),
      }[event.key];
  if (action) {
    event.preventDefault();
    action();
  } else if (event.key.length === 1 && event.key !== " " && !withControl) {
    typed.focus();
  }
});
typed.addEventListener("input", showTyping);
byId("decide").addEventListener("click", decide);
byId("remove").addEventListener("click", () => go("decide", { typed: "" }));
byId("other").addEventListener("click", () => chooseOther(1));
for (const id of ["back", "skip", "undo"]) byId(id).addEventListener("click", () => go(id));
go("start");

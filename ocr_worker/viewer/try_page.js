const byId = (id) => document.getElementById(id);
const pages = document.querySelector("main");
let reading = new AbortController();
// The last file that was refused for want of a key or a password.
let refused = null;

function say(text, isBad = false) {
  Object.assign(byId("state"), { textContent: text, className: isBad ? "warning" : "" });
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pieces = [];
  for (let part; !(part = await reader.read()).done; ) {
    const [first, ...others] = part.value.split("\n");
    pieces.push(first);
    for (const start of others) {
      const line = pieces.join("");
      pieces = [start];
      if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
    }
  }
}

async function offerDownloads(name, { result, pdf }) {
  const files = [
    ["Markdown", ".md", new Blob([result.markdown + "\n"])],
    ["JSON", ".json", new Blob([JSON.stringify(result)])],
    ["Searchable PDF", ".searchable.pdf", pdf.startsWith("data:") ? await (await fetch(pdf)).blob() : pdf],
  ];
  for (const [label, ending, content] of files.filter((file) => file[2])) {
    const href = content instanceof Blob ? URL.createObjectURL(content) : content;
    const link = { href, download: name + ending, textContent: label, className: "button" };
    byId("downloads").append(Object.assign(document.createElement("a"), link));
  }
}

function fail(file, { error, code }) {
  say(error, true);
  const field = { unauthorized: "key", password_required: "password" }[code];
  if (field) byId(field).focus();
  refused = field ? file : null;
}

async function show(file, signal) {
  const body = new FormData();
  body.append("password", byId("password").value);
  body.append("structure", byId("structure").checked);
  body.append("file", file);
  const headers = byId("key").value ? { Authorization: `Bearer ${byId("key").value.trim()}` } : {};
  const response = await fetch("view", { method: "POST", body, headers, signal });
  if (!response.ok) return fail(file, await response.json().catch(() => ({ error: `HTTP ${response.status}` })));
  for await (const event of eventsOf(response)) {
    if (event.error) return fail(file, event);
    if (event.pages_total) say(`${file.name}: ${event.pages_done} of ${event.pages_total} pages`);
    if (event.html) {
      const part = Object.assign(document.createElement("div"), { innerHTML: event.html });
      event.result ? pages.prepend(part) : pages.append(part);
      markInvented(part);
    }
    if (event.result) {
      const { pages: count, complete, warnings } = event.result;
      const facts = [`${count} page${count === 1 ? "" : "s"}`, complete ? "complete" : "incomplete"];
      facts.push(`${warnings.length} warning${warnings.length === 1 ? "" : "s"}`);
      await offerDownloads(file.name, event);
      search(searchField.value);
      return say(`${file.name}: ${facts.join(", ")}`, !complete);
    }
  }
  say("The connection broke off before the last page. Try again.", true);
}

function read(file) {
  if (!file) return;
  reading.abort();
  reading = new AbortController();
  refused = null;
  for (const link of byId("downloads").children) URL.revokeObjectURL(link.href);
  byId("downloads").replaceChildren();
  pages.replaceChildren();
  invented.clear();
  search("");
  say(`Reading ${file.name}…`);
  const { signal } = reading;
  show(file, signal).catch((error) => signal.aborted || say(`The request failed: ${error.message}`, true));
}

byId("file").addEventListener("change", ({ target }) => {
  read(target.files[0]);
  target.value = "";
});
for (const id of ["key", "password"]) byId(id).addEventListener("change", () => read(refused));
byId("drop").addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  read(event.dataTransfer.files[0]);
});

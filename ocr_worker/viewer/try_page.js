const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
const element = (name, properties) => Object.assign(document.createElement(name), properties);
let reading = new AbortController();
// One for each file of the last choice: {file, article, downloads, pages, results, pdf, wants, hasFailed}.
let documents = [];
// The server words its errors for programs.
const IN_OUR_WORDS = {
  unauthorized: "The key is missing or wrong. Type it in the field Key.",
  password_required: "This PDF is locked. Type its password in the field PDF password.",
  busy: "The server is busy. Try again in a moment.",
};

function say(own, text, isBad = false) {
  const line = { textContent: `${own.file.name}: ${text}`, className: isBad ? "warning" : "" };
  if (documents.length > 1) Object.assign(own.article.firstChild, line);
  const verdicts = documents.map((each) => each.results?.by_page.verdict ?? (each.hasFailed ? "failed" : "to go"));
  const counts = [...new Set(verdicts)].map((name) => `${verdicts.filter((each) => each === name).length} ${name}`);
  const all = { textContent: `${documents.length} files: ${counts.join(", ")}`, className: verdicts.includes("failed") ? "warning" : "" };
  // A file that waits for a key or a password keeps the line, because it says what to do.
  const waiting = documents.find((each) => each.wants)?.article.firstChild;
  const shown = waiting ? { textContent: waiting.textContent, className: "warning" } : all;
  Object.assign(byId("state"), documents.length > 1 ? shown : line);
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

// Without a result, the pages that were finished are offered as they came.
function offerDownloads(own) {
  const result = own.results?.[byId("structure").checked ? "joined" : "by_page"];
  const markdown = result?.markdown ?? own.pages.map((page) => page.markdown).filter(Boolean).join("\n\n");
  const files = [
    ["Markdown", ".md", [markdown + "\n"]],
    ["JSON", ".json", [JSON.stringify(result ?? { complete: false, pages: own.pages })]],
    ["Searchable PDF", ".searchable.pdf", own.results ? own.pdf : []],
  ];
  for (const link of own.downloads.children) URL.revokeObjectURL(link.href);
  const links = files
    .filter(([, , parts]) => parts.length && (result || own.pages.length))
    .map(([textContent, ending, parts]) => {
      const href = URL.createObjectURL(new Blob(parts));
      return element("a", { href, download: own.file.name + ending, textContent, className: "button" });
    });
  own.downloads.replaceChildren(...links);
}

function fail(own, { error, code }) {
  const last = own.pages.findLast((page) => page.status !== "failed");
  const kept = last ? ` The pages up to page ${last.page} were read, and can be downloaded.` : "";
  const isWrong = code === "password_required" && byId("password").value;
  const ours = isWrong ? "That password does not open this PDF. Type another in the field PDF password." : IN_OUR_WORDS[code];
  own.pages = last ? own.pages : [];
  Object.assign(own, { hasFailed: true, wants: { unauthorized: "key", password_required: "password" }[code] });
  say(own, (ours ?? error.replace(`${code}: `, "")) + kept, true);
  if (own.wants) byId(own.wants).focus();
  offerDownloads(own);
}

function finish(own, event) {
  own.results = { joined: event.result, by_page: event.by_page };
  const { pages: count, complete, verdict, warnings } = event.by_page;
  const facts = [`${count} page${count === 1 ? "" : "s"}`, complete ? verdict : `${verdict} (${event.lacking})`];
  offerDownloads(own);
  search(searchField.value);
  say(own, [...facts, `${warnings.length} warning${warnings.length === 1 ? "" : "s"}`].join(", "), !complete);
}

async function show(own, signal) {
  Object.assign(own, { pages: [], pdf: [], results: null, wants: null, hasFailed: false });
  own.downloads = element("p", { className: "downloads" });
  own.article.replaceChildren(element("h2"), own.downloads);
  offerSteps();
  say(own, "reading…");
  const key = byId("key").value.trim();
  if (/[^ -~]/.test(key)) {
    const error = `The key has the character “${key.match(/[^ -~]/u)[0]}”, which no key has. Copy it again, as plain text.`;
    fail(own, { error });
    own.wants = "key";
    say(own, error, true);
    return byId("key").focus();
  }
  const body = new FormData();
  for (const id of ["password", "rotate"]) body.append(id, byId(id).value);
  body.append("structure", true);
  body.append("file", own.file);
  const response = await fetch("view?in_pieces=true", { method: "POST", body, headers: key ? { Authorization: `Bearer ${key}` } : {}, signal });
  if (!response.ok) return fail(own, await response.json().catch(() => ({ error: `The server answered HTTP ${response.status}.` })));
  for await (const event of eventsOf(response)) {
    if (event.error) return fail(own, event);
    if (event.pages_total) say(own, `${event.pages_done} of ${event.pages_total} pages`);
    if (event.page) own.pages.push(event.page);
    if (event.pdf) own.pdf.push(new Blob([Uint8Array.from(atob(event.pdf), (character) => character.charCodeAt(0))]));
    if (event.html) {
      const part = element("div", { innerHTML: event.html });
      event.page ? own.article.append(part) : own.downloads.after(part);
      markWarnedWords(part);
      offerSteps();
    }
    if (event.result) return finish(own, event);
  }
  fail(own, { error: "The connection broke off before the last page. Try again." });
}

async function read(chosen) {
  reading.abort();
  const { signal } = (reading = new AbortController());
  search("");
  for (const own of chosen) {
    const error = "The server cannot be reached, or the file cannot be opened. Check both, and try again.";
    await show(own, signal).catch(() => signal.aborted || fail(own, { error }));
    if (signal.aborted || own.wants === "key") return;
  }
}

function choose(files) {
  if (!files.length) return;
  for (const link of main.querySelectorAll("a")) URL.revokeObjectURL(link.href);
  documents = [...files].map((file) => ({ file, article: element("article") }));
  for (const own of documents.slice(1)) own.article.append(element("h2", { textContent: `${own.file.name}: waiting` }));
  main.replaceChildren(...documents.map((own) => own.article));
  invented.clear();
  doubted.clear();
  read(documents);
}

byId("file").addEventListener("change", ({ target }) => {
  choose(target.files);
  target.value = "";
});
for (const id of ["key", "password"]) {
  byId(id).addEventListener("change", () => {
    if (documents.some((own) => own.wants === id)) read(documents.filter((own) => !own.results));
  });
}
byId("rotate").addEventListener("change", () => read(documents));
byId("structure").addEventListener("change", () => documents.filter((own) => own.results).forEach(offerDownloads));
byId("drop").addEventListener("submit", (event) => event.preventDefault());
// The browser offers a picture that is dragged within the page as a file too.
document.addEventListener("dragstart", (event) => event.preventDefault());
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  choose(event.dataTransfer.files);
});

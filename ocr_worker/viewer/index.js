const body = document.querySelector("tbody");
const field = document.querySelector("input[type=search]");
const more = document.getElementById("more");
const step = Number(body.dataset.step);
const rows = [...body.rows].map((row) => ({
  row,
  text: folded([...row.cells].map((cell) => cell.textContent).join(" ")),
}));
let most = step;

function show() {
  const words = folded(field.value).split(/\s+/);
  let found = 0;
  for (const { row, text } of rows) {
    const hidden = !words.every((word) => text.includes(word)) || ++found > most;
    if (row.hidden !== hidden) row.hidden = hidden;
  }
  document.querySelector("output").textContent = `${Math.min(found, most)} of ${found}`;
  more.hidden = found <= most;
}

field.addEventListener("input", () => {
  most = step;
  show();
});
more.addEventListener("click", () => {
  most += step;
  show();
});
show();
// After Back, the browser fills the field in again, but sends no event for it.
addEventListener("pageshow", () => setTimeout(show));

// Sorting and filtering. The page is whole without them.
const LEAST_ROWS = 7;
const refreshers = [];

function plain(text) {
  return text.toLowerCase().replaceAll("−", "-").replaceAll("_", " ");
}

// A word matches from its start. A whole number or a Roman numeral must end there too, or
// "CIFAR-10" would find CIFAR-100, and "Table V" every row with a vote.
function patternFor(word) {
  const escaped = word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const end = /^[ivx]+$/.test(word) ? "(?![a-z])" : /^[^.]*\d$/.test(word) ? "(?!\\d)" : "";
  return new RegExp(`(?<![a-z0-9])${escaped}${end}`);
}

function valueOf(cell) {
  return cell.classList.contains("number") ? parseFloat(cell.dataset.value) : cell.textContent;
}

function compare(first, second, sign) {
  const [a, b] = [first, second].map(valueOf);
  const [lacks, other] = [a, b].map((value) => value === "" || Number.isNaN(value));
  if (lacks || other) return lacks - other;
  return sign * (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));
}

// The filters are kept in the history, so that Back finds them again, even from file://.
function remember() {
  const filters = [...document.querySelectorAll("figure input")].filter((input) => input.value);
  history.replaceState(Object.fromEntries(filters.map((input) => [input.name, input.value])), "");
}

function recall() {
  for (const input of document.querySelectorAll("figure input")) {
    input.value = history.state?.[input.name] ?? "";
    if (input.value) input.closest("details")?.setAttribute("open", "");
  }
  for (const refresh of refreshers) refresh();
  const target = document.querySelector(":target");
  if (target && !history.state) {
    target.closest("details")?.setAttribute("open", "");
    target.scrollIntoView({ block: target.matches("tr") ? "center" : "start" });
    remember();
  }
}

for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0], rows = [...body.rows], titles = [...table.tHead.rows[0].cells];
  if (rows.length < LEAST_ROWS) continue;
  const filter = Object.assign(document.createElement("input"), { type: "search" });
  filter.name = table.closest("figure").id;
  filter.placeholder = filter.ariaLabel = "Show only rows with these words";
  filter.autocomplete = "off";
  const count = document.createElement("output");
  table.parentNode.before(filter, count);

  const refresh = () => {
    const patterns = plain(filter.value).split(/[\s,]+/).filter(Boolean).map(patternFor);
    for (const row of rows) {
      const text = plain([...row.cells].map((cell) => cell.textContent).join(" "));
      row.hidden = !patterns.every((pattern) => pattern.test(text));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    count.value = patterns.length ? `${shown} of ${rows.length} rows` : "";
    table.classList.toggle("rearranged", patterns.length > 0 || titles.some((t) => t.ariaSort));
  };
  refreshers.push(refresh);
  filter.addEventListener("input", refresh);
  filter.addEventListener("input", remember);
  titles.forEach((title, column) => {
    const button = document.createElement("button");
    button.append(...title.childNodes);
    title.append(button);
    button.addEventListener("click", () => {
      const next = { null: "descending", descending: "ascending", ascending: null }[title.ariaSort];
      for (const other of titles) other.ariaSort = other === title ? next : null;
      const sign = next === "ascending" ? 1 : -1;
      const order = (a, b) => (next ? compare(a.cells[column], b.cells[column], sign) : 0);
      body.append(...[...rows].sort(order));
      refresh();
    });
  });
}
addEventListener("pageshow", () => setTimeout(recall)); // after a browser has filled the boxes in
addEventListener("hashchange", recall);

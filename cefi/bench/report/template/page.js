// Sorting and filtering. The page is whole without them.
const LEAST_ROWS = 6;
const UNITS = { KB: 1e3, MB: 1e6, GB: 1e9 };

function plain(text) {
  return text.toLowerCase().replaceAll("−", "-");
}

// A word matches from its start. A whole number must end there too, or CIFAR-10 would find CIFAR-100.
function patternFor(word) {
  const escaped = word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`(?<![a-z0-9])${escaped}${/^[^.]*\d$/.test(word) ? "(?!\\d)" : ""}`);
}

function valueOf(cell) {
  const [number, unit] = cell.textContent.split(" ");
  return cell.classList.contains("number") ? parseFloat(number) * (UNITS[unit] ?? 1) : cell.textContent;
}

function compare(first, second, sign) {
  const [a, b] = [first, second].map(valueOf);
  const [lacks, other] = [a, b].map((value) => value === "" || Number.isNaN(value));
  if (lacks || other) return lacks - other;
  return sign * (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));
}

for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0], rows = [...body.rows], titles = [...table.tHead.rows[0].cells];
  if (rows.length < LEAST_ROWS || table.closest("#first")) continue;
  const filter = Object.assign(document.createElement("input"), { type: "search" });
  filter.placeholder = filter.ariaLabel = "Show only rows with these words";
  filter.autocomplete = "off";
  const count = document.createElement("output");
  table.parentNode.before(filter, count);

  const refresh = () => {
    const patterns = plain(filter.value).split(/[\s,]+/).filter(Boolean).map(patternFor);
    const column = titles.findIndex((title) => title.ariaSort);
    const sign = titles[column]?.ariaSort === "ascending" ? 1 : -1;
    for (const row of rows) {
      const text = plain([...row.cells].map((cell) => cell.textContent).join(" "));
      row.hidden = !patterns.every((pattern) => pattern.test(text));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    count.value = patterns.length ? `${shown} of ${rows.length} rows` : "";
    const order = (a, b) => (column < 0 ? 0 : compare(a.cells[column], b.cells[column], sign));
    body.append(...[...rows].sort(order));
    table.classList.toggle("rearranged", column >= 0 || filter.value !== "");
  };
  filter.addEventListener("input", refresh);
  addEventListener("pageshow", () => setTimeout(refresh)); // a browser may fill the box in again
  for (const title of titles) {
    const button = document.createElement("button");
    button.append(...title.childNodes);
    title.append(button);
    button.addEventListener("click", () => {
      const next = { null: "descending", descending: "ascending", ascending: null }[title.ariaSort];
      for (const other of titles) other.ariaSort = other === title ? next : null;
      refresh();
    });
  }
}

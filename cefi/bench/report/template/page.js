// Sorting and filtering. The page is whole without them.
const LEAST_ROWS = 6;
const UNITS = { KB: 1e3, MB: 1e6, GB: 1e9 };

function valueOf(cell) {
  const [number, unit] = cell.textContent.split(" ");
  return cell.classList.contains("number") ? parseFloat(number) * (UNITS[unit] ?? 1) : cell.textContent;
}

function compare(first, second, sign) {
  const [a, b] = [first, second].map(valueOf);
  if (!first.textContent || !second.textContent) return !first.textContent - !second.textContent;
  return sign * (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));
}

for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0], rows = [...body.rows], titles = [...table.tHead.rows[0].cells];
  if (rows.length < LEAST_ROWS) continue;
  const filter = Object.assign(document.createElement("input"), { type: "search" });
  filter.placeholder = filter.ariaLabel = "Show only rows with these words";
  table.parentNode.before(filter);

  const refresh = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    const column = titles.findIndex((title) => title.ariaSort);
    const sign = titles[column]?.ariaSort === "ascending" ? 1 : -1;
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    const order = (a, b) => (column < 0 ? 0 : compare(a.cells[column], b.cells[column], sign));
    body.append(...[...rows].sort(order));
    table.classList.toggle("rearranged", column >= 0 || filter.value !== "");
  };
  filter.addEventListener("input", refresh);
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

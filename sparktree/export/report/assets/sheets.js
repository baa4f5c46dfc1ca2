// Tables that sort and filter. Only a page of rows is in the document, so their number does not matter.
const PAGE = 100;
const isNumber = (cell) => Array.isArray(cell);
const cellText = (cell) => (isNumber(cell) ? cell[0] : cell);
const collator = new Intl.Collator("en", { numeric: true });

function compareCells(a, b, direction) {
  if (!isNumber(a)) return direction * collator.compare(a, b);
  if (a[1] === null || b[1] === null) return (a[1] === null) - (b[1] === null); // blanks stay last
  return direction * (a[1] - b[1]);
}

function drawSheetRow(block, row, longestBar) {
  const total = block.shaded && sum(row.filter(isNumber).map((cell) => cell[1]));
  const cells = row.map((cell, i) => {
    const style = total && isNumber(cell) ? `background:rgba(0,114,178,${(0.45 * cell[1]) / total})` : null;
    const content = block.linked && i === 0 ? link(cell[0], () => showNode(cell[1])) : cellText(cell);
    return html("td", { class: isNumber(cell) ? "number" : null, style }, content);
  });
  const bar = block.bars && barCell(row[block.bars][1] / longestBar);
  return html("tr", { class: row === block.rows[block.marked] ? "marked" : null }, cells, bar);
}

function drawSheet(block) {
  const sorted = [...block.rows];
  const longestBar = block.bars && greatest(sorted.map((row) => row[block.bars][1]));
  const body = html("tbody");
  const footer = html("p", { class: "note" });
  const filter = html("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter",
    oninput: () => show(PAGE),
  });

  function show(limit) {
    const wanted = filter.value.trim().toLowerCase();
    const matches = (row) => row.some((cell) => cellText(cell).toLowerCase().includes(wanted));
    const rows = wanted ? sorted.filter(matches) : sorted;
    body.replaceChildren(...rows.slice(0, limit).map((row) => drawSheetRow(block, row, longestBar)));
    footer.replaceChildren(rows.length ? "" : "Nothing matches.");
    if (rows.length <= limit) return;
    footer.append(
      `${limit} of ${counted(rows.length, "row", "rows")}. `,
      link("Show more", () => show(limit + PAGE)),
    );
  }

  function sortBy(column) {
    const before = headings[column].getAttribute("aria-sort");
    const goesDown = before ? before === "ascending" : isNumber(sorted[0][column]);
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", goesDown ? "descending" : "ascending");
    sorted.sort((a, b) => compareCells(a[column], b[column], goesDown ? -1 : 1));
    show(PAGE);
  }

  const headings = block.columns.map((name, i) =>
    html(
      "th",
      { class: isNumber(sorted[0]?.[i]) ? "number" : null },
      link(name, () => sorted.length && sortBy(i)),
    ),
  );
  show(Math.max(PAGE, (block.marked ?? 0) + 1));
  const table = html("table", {}, html("thead", {}, html("tr", {}, headings, block.bars && html("th"))), body);
  return [(block.linked || sorted.length > PAGE) && filter, html("div", { class: "scroll" }, table), footer];
}

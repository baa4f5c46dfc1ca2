// The side panel: the selected node, and what a search found.
const LISTED_MATCHES = 50;
const nodes = report.nodes.map(([condition, prediction, tally, feature, ifMissing]) => ({
  condition,
  prediction,
  tally,
  feature,
  ifMissing,
}));

function select(card) {
  view.selected = card;
  draw();
  describe(card);
}

function showNode(id) {
  openTab("Tree");
  for (const card of lineage(cards[id])) {
    card.isPinned = true;
    if (card.parent) card.parent.isOpen = true;
  }
  select(cards[id]);
  centreOn(cards[id]);
}

function describe(card) {
  const { prediction, tally, feature, ifMissing } = nodes[card.node];
  const row = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell, i) => html(tag, { class: i ? "number" : null }, cell)),
    );
  const steps = lineage(card)
    .slice(1)
    .map(({ node }) =>
      html(
        "li",
        {},
        link(nodes[node].condition, () => showNode(node)),
      ),
    );
  const parts = [
    html("h2", {}, feature ? `Node ${card.node}: ${feature}` : `Leaf ${card.node}: ${prediction}`),
    note(card.notes.at(-1) + (feature ? ` \u00b7 predicts ${prediction}` : "")),
    html(
      "table",
      {},
      row("th", report.tallyColumns),
      tally.map((cells) => row("td", cells)),
    ),
    steps.length && [html("h3", {}, "Path from the root"), html("ol", { class: "path" }, steps)],
    feature && [
      describeSplit(report.details[card.node], feature),
      html("h3", {}, "If the value is missing or unseen"),
      html(
        "ol",
        { class: "ways" },
        ifMissing.map((way, i) => html("li", {}, `${i ? "Else it" : "The row"} ${way}.`)),
      ),
    ],
  ];
  byId("panel").replaceChildren(html("div", {}, parts));
}

function describeSplit(detail, feature) {
  if (!detail) {
    const advice = Object.keys(report.details).length
      ? "Histograms and runners-up are kept for the heaviest splits only. For this one, run sparktree explain with --model and --node."
      : "This model holds no histograms or runners-up. To get them, fit with describeSplits=True, or run sparktree train with --report.";
    return [html("h3", {}, "Why this split"), note(advice)];
  }
  const rival = ([text, gain, share], i) =>
    html(
      "tr",
      { class: i ? null : "marked" },
      html("td", {}, text),
      barCell(share),
      html("td", { class: "number" }, gain),
    );
  return [
    html("h3", {}, `Training ${report.tallyColumns.includes("Weight") ? "weight" : "rows"} by ${feature}`),
    detail.ranges ? drawHistogram(detail) : drawLevels(detail),
    html("h3", {}, "This split and the runners-up"),
    html("table", { class: "rivals" }, detail.rivals.map(rival)),
    note(report.gainNote),
  ];
}

// A split matches by its feature, a leaf by its prediction, and either by its id or the condition that leads to it.
function search(text) {
  const wanted = text.trim().toLowerCase();
  const has = ({ condition, feature, prediction }) =>
    `${condition}\n${feature ?? prediction}`.toLowerCase().includes(wanted);
  const named = /^(?:node |leaf |#)?(\d+)$/.exec(wanted)?.[1];
  const found = wanted ? cards.slice(0, nodes.length).filter((card) => has(nodes[card.node])) : [];
  view.matches = new Set(named && +named < nodes.length ? [cards[+named], ...found] : found);
  const matches = [...view.matches];
  const item = ({ node }) => {
    const { condition, feature, prediction } = nodes[node];
    const brief = condition.length > 80 ? `${condition.slice(0, 80)}\u2026` : condition;
    return html(
      "li",
      {},
      link(`${node}: ${brief} \u2192 ${feature ?? prediction}`, () => showNode(node)),
    );
  };
  const heading = matches.length > LISTED_MATCHES ? `The first ${LISTED_MATCHES} matches` : "Matches";
  const list = [html("h3", {}, heading), html("ul", {}, matches.slice(0, LISTED_MATCHES).map(item))];
  byId("matches").replaceChildren(...(matches.length ? list : []));
  byId("status").textContent = wanted && counted(matches.length, "match", "matches");
  if (matches.length) showNode(matches[0].node);
  else draw();
}

function nextMatch() {
  const matches = [...view.matches];
  if (matches.length) showNode(matches[(matches.indexOf(view.selected) + 1) % matches.length].node);
}

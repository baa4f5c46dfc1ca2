// Draw the open cards. They look as they do in svg.py.
function drawBranches(card, lit) {
  let x = card.x - (TRUNK * sum(card.below.map((child) => child.share))) / 2;
  return card.below.map((child) => {
    const [start, stop] = child.curve;
    const [thickness, middle] = [TRUNK * child.share, (start + stop) / 2];
    const source = (x += thickness) - thickness / 2;
    return svg("path", {
      d: `M${source} ${card.y + card.height}V${start}C${source} ${middle} ${child.x} ${middle} ${child.x} ${stop}V${child.y}`,
      stroke: child.colour,
      "stroke-width": Math.max(thickness, lit.has(child) ? 3 : 1.5),
      "stroke-opacity": lit.has(child) ? 0.95 : lit.size > 1 ? 0.28 : 0.5,
      ...(!thickness && DASHED),
    });
  });
}

const box = (x, y, width, height, rx, fill, more = {}) => svg("rect", { x, y, width, height, rx, fill, ...more });
const pill = (lines, width, top, stroke) => [
  box(-width / 2, top, width, LABEL_LINE * lines.length + 5, 9, "#ffffff", { stroke }),
  lines.map((line, i) => caption(0, top + LABEL_LINE * (i + 1) - 0.5, line, "middle", { "font-size": LABEL })),
];

function pressable(attributes, action, ...parts) {
  const onclick = (event) => {
    event.stopPropagation();
    if (!view.wasDragged || event.key) action();
  };
  const onkeydown = (event) => ["Enter", " "].includes(event.key) && onclick(event);
  return svg("g", { ...attributes, role: "button", tabindex: 0, onclick, onkeydown }, parts);
}

function drawCard(card, lit) {
  const { width, height, node } = card;
  const [left, room] = [PAD - width / 2, width - 2 * PAD];
  const outline = card === view.selected ? INK : card.fill === "#ffffff" ? LINE : card.colour;
  const frame = { stroke: outline, "stroke-width": card === view.selected ? 2 : 1.2, ...(!card.share && DASHED) };
  let [x, y] = [left, PAD - 4];
  const parts = [
    view.matches.has(card) && box(-width / 2 - 5, -5, width + 10, height + 10, 11, "#f0e442", { class: "match" }),
    box(-width / 2, 0, width, height, 7, card.fill, frame),
    card.share && caption(width / 2 - 6, 13, String(node), "end", { "font-size": TAG, fill: SOFT_INK }),
    card.head.map((line) =>
      caption(left, (y += HEAD_LINE) - 1, line, "start", { "font-size": HEAD, "font-weight": "bold" }),
    ),
  ];
  if (card.bar.length) {
    parts.push(box(left, y + 5, room, 6, 0, INK, { "fill-opacity": 0.08 }));
    parts.push(
      card.bar.map(([share, colour]) => box((x += room * share) - room * share, y + 5, room * share, 6, 0, colour)),
    );
    y += BAR;
  }
  parts.push(
    card.notes.map((line) => caption(left, (y += NOTE_LINE) - 1, line, "start", { "font-size": NOTE, fill: SOFT_INK })),
  );
  if (card.label.length)
    parts.push(pill(card.label, card.label_width, card.curve[1] - card.y, lit.has(card) ? INK : LINE));
  if (card.children.length) {
    const text = card.isOpen ? "\u2212" : `+ ${counted(card.n_leaves, "leaf", "leaves")}`;
    const attributes = {
      id: `toggle-${node}`,
      class: "toggle",
      "aria-expanded": Boolean(card.isOpen),
      "aria-label": `Branches of node ${node}`,
    };
    const toggle = () => redrawAround(card, () => (card.isOpen = !card.isOpen));
    parts.push(pressable(attributes, toggle, pill([text], 6 * text.length + 14, height - 3, LINE)));
  }
  const act = card.isMore
    ? () => redrawAround(card.parent, () => (card.parent.fan += 2 * FAN))
    : () => select(cards[node]);
  const attributes = {
    id: card.share ? `node-${node}` : null,
    class: "card",
    transform: `translate(${card.x} ${card.y})`,
  };
  return pressable(attributes, act, parts);
}

function draw() {
  layOut();
  const lit = new Set(lineage(view.selected));
  const focused = document.activeElement.id;
  const branches = svg(
    "g",
    { fill: "none" },
    view.shown.map((card) => drawBranches(card, lit)),
  );
  byId("view").replaceChildren(
    svg(
      "g",
      { "font-family": FONTS, fill: INK },
      branches,
      view.shown.map((card) => drawCard(card, lit)),
    ),
  );
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function savePicture() {
  const [width, height] = [view.width + 32, view.height + 32];
  const drawing = byId("view").firstChild.cloneNode(true);
  const picture = svg(
    "svg",
    { width, height, viewBox: `-16 -16 ${width} ${height}` },
    box(-16, -16, width, height, 0, "#ffffff"),
    drawing,
  );
  const href = URL.createObjectURL(
    new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" }),
  );
  html("a", { href, download: "tree.svg" }).click();
}

// The tree. Only open nodes are laid out and drawn. A card looks as it does in svg.py.
const { HEAD, NOTE, LABEL, TAG, PAD, HEAD_LINE, BAR, NOTE_LINE, LABEL_LINE, GAP, DROP, TRUNK } = report.look;
const { INK, SOFT_INK, LINE, FONTS } = report.look;
const FAN = 12; // a split shows this many branches at first, the heaviest
const MOST_DRAWN = 1500; // Expand stops here; single nodes still open

const cards = report.cards.map((values) => Object.fromEntries(report.cardFields.map((name, i) => [name, values[i]])));
for (const card of cards) {
  card.children = card.children.map((i) => Object.assign(cards[i], { parent: card }));
  card.fan = FAN;
}
for (const id of report.opened) cards[id].isOpen = true;

const view = { x: 0, y: 0, zoom: 1, shown: [], selected: cards[0], matches: new Set() };

function lineage(card) {
  const line = [];
  for (let at = card; at; at = at.parent) line.push(at);
  return line.reverse();
}

function shownChildren(card) {
  if (!card.isOpen) return [];
  if (card.children.length <= card.fan + 1) return card.children;
  const heaviest = new Set([...card.children].sort((a, b) => b.share - a.share).slice(0, card.fan));
  const kept = card.children.filter((child) => heaviest.has(child) || child.isPinned);
  const head = [`${(card.children.length - kept.length).toLocaleString("en")} more`];
  const look = { width: 120, height: 45, label_width: 0, colour: LINE, fill: "#ffffff", share: 0 };
  const more = { ...look, head, notes: ["click to show"], label: [], bar: [], children: [], parent: card, isMore: true };
  return kept.length < card.children.length ? [...kept, more] : kept;
}

function layOut() {
  const generations = [[cards[0]]];
  for (const generation of generations) {
    const below = generation.flatMap((card) => (card.below = shownChildren(card)));
    if (below.length) generations.push(below);
  }
  view.shown = generations.flat();
  for (const card of [...view.shown].reverse()) {
    const half = (Math.max(card.width, card.label_width) + GAP) / 2;
    let filled = 0;
    for (const child of card.below) [child.shift, filled] = [filled + child.offset, filled + child.span];
    const middle = card.below.length ? (card.below[0].shift + card.below.at(-1).shift) / 2 : 0;
    card.offset = Math.max(middle, half);
    card.span = card.offset + Math.max(filled - middle, half);
    for (const child of card.below) child.shift -= middle;
  }
  let [top, curve] = [0, null];
  generations.forEach((generation, depth) => {
    for (const card of generation) Object.assign(card, { x: card.parent ? card.parent.x + card.shift : card.offset, y: top, curve });
    const start = top + greatest(generation.map((card) => card.height)) + 14;
    const below = generations[depth + 1] ?? [];
    curve = [start, start + DROP + Math.min(greatest(below.map((card) => Math.abs(card.shift))) / 12, 4 * DROP)];
    top = curve[1] + LABEL_LINE * greatest(below.map((card) => card.label.length)) + 12;
    Object.assign(view, { width: cards[0].span, height: start + 6, deepest: generations.at(-2) ?? [] });
  });
}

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
    card.head.map((line) => caption(left, (y += HEAD_LINE) - 1, line, "start", { "font-size": HEAD, "font-weight": "bold" })),
  ];
  if (card.bar.length) {
    parts.push(box(left, y + 5, room, 6, 0, INK, { "fill-opacity": 0.08 }));
    parts.push(card.bar.map(([share, colour]) => box((x += room * share) - room * share, y + 5, room * share, 6, 0, colour)));
    y += BAR;
  }
  parts.push(card.notes.map((line) => caption(left, (y += NOTE_LINE) - 1, line, "start", { "font-size": NOTE, fill: SOFT_INK })));
  if (card.label.length) parts.push(pill(card.label, card.label_width, card.curve[1] - card.y, lit.has(card) ? INK : LINE));
  if (card.children.length) {
    const text = card.isOpen ? "\u2212" : `+ ${counted(card.n_leaves, "leaf", "leaves")}`;
    const attributes = { id: `toggle-${node}`, class: "toggle", "aria-expanded": Boolean(card.isOpen), "aria-label": `Branches of node ${node}` };
    const toggle = () => redrawAround(card, () => (card.isOpen = !card.isOpen));
    parts.push(pressable(attributes, toggle, pill([text], 6 * text.length + 14, height - 3, LINE)));
  }
  const act = card.isMore ? () => redrawAround(card.parent, () => (card.parent.fan += 2 * FAN)) : () => select(cards[node]);
  const attributes = { id: card.share ? `node-${node}` : null, class: "card", transform: `translate(${card.x} ${card.y})` };
  return pressable(attributes, act, parts);
}

function draw() {
  layOut();
  const lit = new Set(lineage(view.selected));
  const focused = document.activeElement.id;
  const branches = svg("g", { fill: "none" }, view.shown.map((card) => drawBranches(card, lit)));
  byId("view").replaceChildren(svg("g", { "font-family": FONTS, fill: INK }, branches, view.shown.map((card) => drawCard(card, lit))));
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

// The card stays where it is on the screen while the tree changes round it.
function redrawAround(card, change) {
  const { x, y } = card;
  change();
  draw();
  placeView(view.x + (x - card.x) * view.zoom, view.y + (y - card.y) * view.zoom, view.zoom);
}

function placeView(x, y, zoom) {
  Object.assign(view, { x, y, zoom });
  byId("view").setAttribute("transform", `translate(${x} ${y}) scale(${zoom})`);
}

const frameOf = () => byId("canvas").getBoundingClientRect();

function zoomBy(factor, x = frameOf().width / 2, y = frameOf().height / 2) {
  const ratio = Math.min(Math.max(view.zoom * factor, 0.005), 4) / view.zoom;
  placeView(x - (x - view.x) * ratio, y - (y - view.y) * ratio, view.zoom * ratio);
}

// If the whole needs less than `leastZoom`, the top of the tree is shown instead.
function fit(leastZoom = 0.005) {
  const { width, height } = frameOf();
  const zoom = Math.max(Math.min((width - 32) / view.width, (height - 24) / view.height, 1.2), leastZoom);
  placeView(width / 2 - (view.width * zoom > width ? cards[0].x : view.width / 2) * zoom, 12, zoom);
}

function centreOn(card) {
  const { width, height } = frameOf();
  const zoom = Math.max(view.zoom, 0.85);
  placeView(width / 2 - card.x * zoom, Math.min(12, height * 0.6 - card.y * zoom), zoom);
}

function expandLevel() {
  let room = MOST_DRAWN - view.shown.length;
  const folded = view.shown.filter((card) => card.children.length && !card.isOpen).sort((a, b) => b.share - a.share);
  for (const card of folded) card.isOpen = (room -= Math.min(card.children.length, card.fan + 1)) >= 0;
  return room >= 0;
}

function savePicture() {
  const [width, height] = [view.width + 32, view.height + 32];
  const drawing = byId("view").firstChild.cloneNode(true);
  const picture = svg("svg", { width, height, viewBox: `-16 -16 ${width} ${height}` }, box(-16, -16, width, height, 0, "#ffffff"), drawing);
  const href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" }));
  html("a", { href, download: "tree.svg" }).click();
}

// Which cards are open, and where they go. Folded parts of the tree cost nothing.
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
  const more = {
    ...look,
    head,
    notes: ["click to show"],
    label: [],
    bar: [],
    children: [],
    parent: card,
    isMore: true,
  };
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
    for (const card of generation)
      Object.assign(card, { x: card.parent ? card.parent.x + card.shift : card.offset, y: top, curve });
    const start = top + greatest(generation.map((card) => card.height)) + 14;
    const below = generations[depth + 1] ?? [];
    curve = [start, start + DROP + Math.min(greatest(below.map((card) => Math.abs(card.shift))) / 12, 4 * DROP)];
    top = curve[1] + LABEL_LINE * greatest(below.map((card) => card.label.length)) + 12;
    Object.assign(view, { width: cards[0].span, height: start + 6, deepest: generations.at(-2) ?? [] });
  });
}

function expandLevel() {
  let room = MOST_DRAWN - view.shown.length;
  const folded = view.shown.filter((card) => card.children.length && !card.isOpen).sort((a, b) => b.share - a.share);
  for (const card of folded) card.isOpen = (room -= Math.min(card.children.length, card.fan + 1)) >= 0;
  return room >= 0;
}

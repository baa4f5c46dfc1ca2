// Pan and zoom.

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
  const spare = width - view.width * zoom;
  const x = spare > 0 ? spare / 2 : Math.min(16, Math.max(spare - 16, width / 2 - card.x * zoom));
  placeView(x, Math.min(12, height * 0.6 - card.y * zoom), zoom);
}

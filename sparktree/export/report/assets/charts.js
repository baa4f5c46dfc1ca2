// Line charts for the tabs, and histograms for the side panel.
const scale = (from, to, start, stop) => (value) => start + ((value - from) / (to - from || 1)) * (stop - start);
const caption = (x, y, text, anchor = "middle", more = {}) =>
  svg("text", { x, y, "text-anchor": anchor, ...more }, text);
const rule = (x1, y1, x2, y2, stroke, more = {}) => svg("line", { x1, y1, x2, y2, stroke, ...more });
const plot = (width, height, label, ...parts) =>
  svg("svg", { class: "plot", width, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, parts);
const DASHED = { "stroke-dasharray": "4 3" };

function linearTicks(high) {
  const unit = 10 ** Math.floor(Math.log10(high / 5));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= high / 7);
  return Array.from({ length: Math.ceil(high / step - 1e-9) + 1 }, (_, i) => +(i * step).toPrecision(6));
}

function logTicks(high) {
  const factors = high > 2000 ? [1] : [1, 2, 5];
  return [0, 1, 2, 3, 4, 5, 6, 7]
    .flatMap((power) => factors.map((f) => f * 10 ** power))
    .filter((tick) => tick <= high);
}

function drawChart(block) {
  const [left, right, top, bottom] = [56, block.logX ? 740 : 420, 24, 340];
  const points = block.lines.flatMap((line) => line.points);
  const highX = greatest(points.map(([x]) => x));
  const yTicks = linearTicks(greatest(points.map(([, y, error = 0]) => y + error)) || 1);
  const warp = block.logX ? Math.log : (x) => x;
  const across = scale(0, warp(highX), left, right);
  const X = (x) => across(warp(x));
  const Y = scale(0, yTicks.at(-1), bottom, top);
  const parts = [
    yTicks.map((y) => [rule(left, Y(y), right, Y(y), "#e8ebef"), caption(left - 8, Y(y) + 4, String(y), "end")]),
    (block.logX ? logTicks : linearTicks)(highX).map((x) => caption(X(x), bottom + 18, x.toLocaleString("en"))),
    caption((left + right) / 2, bottom + 38, block.x),
    caption(-(top + bottom) / 2, 12, block.y, "middle", { transform: "rotate(-90)" }),
  ];
  for (const { colour, points, isGuide } of block.lines) {
    const style = { fill: "none", stroke: colour, "stroke-width": isGuide ? 1 : 2, ...(isGuide && DASHED) };
    const rim = (sign) => points.map(([x, y, error = 0]) => [X(x), Y(Math.max(0, y + sign * error))]);
    parts.push(svg("polygon", { points: [...rim(1), ...rim(-1).reverse()].join(" "), fill: colour, opacity: 0.18 }));
    parts.push(svg("polyline", { points: rim(0).join(" "), ...style }));
    if (isGuide || points.length > 60) continue;
    const tip = (x, y) => svg("title", {}, `${block.x} ${+x.toPrecision(6)}, ${block.y} ${y.toPrecision(3)}`);
    parts.push(points.map(([x, y]) => svg("circle", { cx: X(x), cy: Y(y), r: 3, fill: colour }, tip(x, y))));
  }
  if (block.mark) {
    const x = X(Math.min(block.mark[0], highX));
    parts.push(rule(x, top - 6, x, bottom, report.look.INK, DASHED));
    parts.push(caption(x, top - 10, block.mark[1], x > right - 40 ? "end" : "middle", { fill: report.look.INK }));
  }
  const legend = legendItems(block.lines.map((line) => [line.name, line.colour]));
  return [plot(right + 24, bottom + 46, block.title, parts), html("div", { class: "legend" }, legend)];
}

const partColour = (bin, i) => bin.colour ?? report.legend[i][1];

function drawHistogram({ bins, ranges, cut, missing }) {
  const isRegression = bins.some((bin) => "mean" in bin);
  const [left, right, top] = [46, 346, isRegression ? 104 : 22];
  const bottom = isRegression ? 168 : 140;
  const tallest = bins.reduce((a, b) => (sum(b.parts) > sum(a.parts) ? b : a));
  const X = scale(0, bins.length, left, right);
  const height = scale(0, sum(tallest.parts), 0, bottom - top);
  const parts = bins.map((bin, i) => {
    let y = bottom;
    const width = Math.max(X(1) - X(0) - 1, 0.5);
    const boxes = bin.parts.map((part, k) => {
      y -= height(part);
      return part > 0 && svg("rect", { x: X(i), y, width, height: height(part), fill: partColour(bin, k) });
    });
    return svg("g", {}, svg("title", {}, `${[...new Set(ranges[i])].join(" to ")}: ${bin.tip}`), boxes);
  });
  parts.push(rule(left, bottom, right, bottom, report.look.LINE), caption(left - 5, top + 8, tallest.total, "end"));
  parts.push(caption(left, bottom + 15, ranges[0][0], "start"), caption(right, bottom + 15, ranges.at(-1)[1], "end"));
  if (ranges[0][0].length < 12 && bins.length > 7)
    parts.push(caption(X(bins.length >> 1), bottom + 15, ranges[bins.length >> 1][0]));
  if (isRegression) parts.push(drawMeans(bins, X, left));
  if (cut) {
    const x = X(cut[0]);
    const anchor = x < left + 50 ? "start" : x > right - 60 ? "end" : "middle";
    parts.push(rule(x, 16, x, bottom + 3, report.look.INK, { class: "cut", "stroke-width": 1.5, ...DASHED }));
    parts.push(caption(x, 11, cut[1], anchor, { fill: report.look.INK, "font-weight": "bold" }));
  }
  return [
    plot(350, bottom + 20, "Histogram of the split's feature", parts),
    note(isRegression && "Dots are the label's mean in each bar."),
    note(missing && `Missing: ${missing.tip}.`),
  ];
}

function drawMeans(bins, X, left) {
  const byMean = bins.filter((bin) => "mean" in bin).sort((a, b) => a.mean - b.mean);
  const ends = [byMean[0], byMean.at(-1)];
  const Y = scale(ends[0].mean, ends[1].mean, 80, 26);
  const dot = (bin, i) =>
    svg("circle", { cx: X(i + 0.5), cy: Y(bin.mean), r: 3, fill: bin.colour }, svg("title", {}, bin.tip));
  return [
    ends.map((bin) => rule(left, Y(bin.mean), X(bins.length), Y(bin.mean), "#e8ebef")),
    ends.map((bin) => caption(left - 5, Y(bin.mean) + 4, bin.meanText, "end")),
    bins.map((bin, i) => "mean" in bin && dot(bin, i)),
  ];
}

function drawLevels({ bins, names, targets, missing }) {
  const rows = bins.map((bin, i) => [names[i], bin, targets[i]]);
  if (missing) rows.push(["(missing)", missing, null]);
  const most = greatest(rows.map(([, bin]) => sum(bin.parts))) || 1;
  const row = ([name, bin, target]) => {
    const parts = bin.parts.map((part, k) =>
      html("i", { style: `flex:${(1000 * part) / most};background:${partColour(bin, k)}` }),
    );
    const goal = target !== null && link(`node ${target}`, () => showNode(target));
    const cells = [bin.meanText ? `mean ${bin.meanText}` : bin.total, goal].map((cell) =>
      html("td", { class: "number" }, cell),
    );
    return html("tr", { title: bin.tip }, html("td", {}, name), barCell(sum(bin.parts) / most, parts), cells);
  };
  return html("table", { class: "levels" }, rows.map(row));
}

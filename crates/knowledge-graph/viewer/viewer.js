// Draws the graph of layout.js and answers the user.
//
// A frame is drawn only when something changed. Names reach the page only as text.
/* global buildGraph, enclose, itemAt, neighbours, search */

/** @typedef {{x: number, y: number, scale: number}} View The map's point at the canvas's centre, and pixels per unit. */

const KINDS = ["function", "method", "type", "interface", "module", "variable", "file"];
/** The panel's lists: edge kind, whether incoming, heading. @type {[string, boolean, string][]} */
const SECTIONS = [
  ["call", true, "Callers"], ["call", false, "Callees"],
  ["inherit", true, "Inherited by"], ["inherit", false, "Inherits"],
  ["reference", true, "Referenced by"], ["reference", false, "References"],
  ["use", true, "Used by"], ["use", false, "Uses"],
];
/** The scales, in pixels per unit, at which file names, symbols and their names appear, and the closest view. */
const [FILE_SCALE, SYMBOL_SCALE, SYMBOL_LABEL_SCALE, MAX_SCALE] = [2.5, 5, 22, 120];
/** Bounds on the work of one frame. The panel still lists every neighbour. */
const [MAX_LABELS, MAX_EDGES] = [220, 300];
const MAX_RESULTS = 60;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const numbers = new Intl.NumberFormat("en");
/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${numbers.format(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");
const graph = buildGraph(data);
const canvas = /** @type {HTMLCanvasElement} */ (byId("map"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

let [width, height] = [0, 0];
/** @type {View} */ let view = { x: 0, y: 0, scale: 1 };
/** @type {{from: View, to: View, start: number, duration: number} | null} */ let flight = null;
/** @type {{item: Item, related: Neighbour[]} | null} */ let selection = null;
/** @type {Record<string, string>} */ let colours = {};
let dark = false;
let framePending = false;

// The camera

const fitScale = () => Math.min(MAX_SCALE / 2, (0.47 * Math.min(width, height)) / graph.bounds.r);
/** @param {{x: number}} point */
const pixelX = (point) => (point.x - view.x) * view.scale + width / 2;
/** @param {{y: number}} point */
const pixelY = (point) => (point.y - view.y) * view.scale + height / 2;

/** @param {Circle} circle */
function onScreen(circle) {
  const reach = circle.r * view.scale;
  return Math.abs(pixelX(circle) - width / 2) < width / 2 + reach && Math.abs(pixelY(circle) - height / 2) < height / 2 + reach;
}

/** @type {(to: View, duration: number) => void} */
function flyTo(to, duration) {
  flight = duration > 0 && !reducedMotion.matches ? { from: view, to, start: performance.now(), duration } : null;
  if (!flight) view = to;
  byId("tip").hidden = true;
  redraw();
}

/** Zooms, holding still the point under the given pixel. @param {number} factor */
function zoomBy(factor, x = width / 2, y = height / 2, duration = 160) {
  const scale = clamp((flight?.to ?? view).scale * factor, fitScale() / 2, MAX_SCALE);
  const shift = 1 / view.scale - 1 / scale;
  flyTo({ x: view.x + (x - width / 2) * shift, y: view.y + (y - height / 2) * shift, scale }, duration);
}

/** @type {(dx: number, dy: number, duration: number) => void} */
function panBy(dx, dy, duration) {
  const { x, y, scale } = duration > 0 && flight ? flight.to : view;
  flyTo({ x: x + dx / scale, y: y + dy / scale, scale }, duration);
}

const showAll = (duration = 450) => flyTo({ x: 0, y: 0, scale: fitScale() }, duration);

/** Flies to show `circle` in the part of the canvas that the panel leaves free. @param {Circle} circle */
function reveal(circle) {
  const panel = byId("panel");
  const beside = panel.offsetLeft > width / 3;
  const [freeWidth, freeHeight] = beside ? [panel.offsetLeft, height] : [width, panel.offsetTop];
  const scale = clamp((0.42 * Math.min(freeWidth, freeHeight)) / circle.r, fitScale() / 2, MAX_SCALE / 2);
  flyTo({ x: circle.x + (width - freeWidth) / 2 / scale, y: circle.y + (height - freeHeight) / 2 / scale, scale }, 500);
}

function redraw() {
  if (framePending) return;
  framePending = true;
  requestAnimationFrame(() => {
    framePending = false;
    if (flight) {
      const { from, to, start, duration } = flight;
      const done = 1 - (1 - Math.min(1, (performance.now() - start) / duration)) ** 3;
      const scale = from.scale * (to.scale / from.scale) ** done;
      // Moving in step with the visible span keeps the point zoomed on still.
      const span = 1 / to.scale - 1 / from.scale;
      const moved = Math.abs(span) < 1e-9 ? done : (1 / scale - 1 / from.scale) / span;
      view = { x: from.x + (to.x - from.x) * moved, y: from.y + (to.y - from.y) * moved, scale };
      if (done < 1) redraw();
      else flight = null;
    }
    draw();
  });
}

// The map

/** The colour of an item's cluster, from 0 (the background) to 1 (text). @type {(item: Item, strength: number) => string} */
const tint = (item, strength) => `hsl(${item.hue} ${dark ? 26 + 40 * strength : 42}% ${dark ? 8 + 78 * strength : 98 - 76 * strength}%)`;

/** @type {(circle: Circle, minimum?: number) => void} */
function trace(circle, minimum = 0) {
  pen.beginPath();
  pen.arc(pixelX(circle), pixelY(circle), Math.max(minimum, circle.r * view.scale), 0, 2 * Math.PI);
}

/** Strokes a bow from one rim to the other. @type {(from: Circle, to: Circle) => void} */
function bow(from, to) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const distance = Math.hypot(dx, dy);
  const gap = 1 - (from.r + to.r) / distance;
  const [along, across] = [from.r / distance + gap / 2, gap * 0.15];
  const middle = { x: from.x + dx * along + dy * across, y: from.y + dy * along - dx * across };
  const [start, end] = [from, to].map(({ x, y, r }) => {
    const share = r / Math.hypot(middle.x - x, middle.y - y);
    return { x: x + (middle.x - x) * share, y: y + (middle.y - y) * share };
  });
  pen.beginPath();
  pen.moveTo(pixelX(start), pixelY(start));
  pen.quadraticCurveTo(pixelX(middle), pixelY(middle), pixelX(end), pixelY(end));
  pen.stroke();
}

function draw() {
  pen.setTransform(canvas.width / width, 0, 0, canvas.height / height, 0, 0);
  pen.fillStyle = colours.map;
  pen.fillRect(0, 0, width, height);
  const clusters = graph.clusters.filter(onScreen);
  const files = graph.files.filter(onScreen);
  const symbols = view.scale > SYMBOL_SCALE ? graph.symbols.filter(onScreen) : [];
  const detail = clamp((view.scale - SYMBOL_SCALE) / 2, 0, 1);

  pen.lineWidth = 1;
  for (const cluster of clusters) {
    [pen.fillStyle, pen.strokeStyle] = [tint(cluster, 0.06), tint(cluster, 0.28)];
    trace(cluster);
    pen.fill();
    pen.stroke();
  }
  for (const file of files) {
    pen.fillStyle = tint(file, 0.25 - 0.11 * detail);
    trace(file);
    pen.fill();
  }
  if (!selection) {
    drawLinks(graph.clusterLinks, 0.3 * clamp(2 - view.scale / fitScale() / 2, 0, 1));
    drawLinks(graph.fileLinks, 0.3 * clamp(view.scale / 2 - 1, 0, 1));
  }
  pen.globalAlpha = detail * (selection?.item.level === "symbol" ? 0.4 : 0.9);
  for (const kind of KINDS) {
    pen.fillStyle = colours[kind];
    for (const symbol of symbols) {
      if (symbol.kind !== kind) continue;
      trace(symbol);
      pen.fill();
    }
  }
  pen.globalAlpha = 1;
  const marked = selection ? drawSelection(selection.item, selection.related) : [];
  // Around a selected symbol, unrelated names wait for more room.
  const roomy = view.scale > SYMBOL_LABEL_SCALE * (selection?.item.level === "symbol" ? 2 : 1);
  drawLabels(marked, clusters, files, roomy ? symbols : []);
  byId("zoom").textContent = `${Math.round((100 * view.scale) / fitScale())}%`;
}

/** @type {(links: Link[], opacity: number) => void} */
function drawLinks(links, opacity) {
  if (opacity === 0) return;
  [pen.globalAlpha, pen.strokeStyle] = [opacity, colours.muted];
  for (const { from, to, weight } of links.filter((link) => onScreen(link.from) && onScreen(link.to)).slice(0, MAX_EDGES)) {
    pen.lineWidth = 0.6 + 3 * Math.sqrt(weight / links[0].weight);
    bow(from, to);
  }
}

/** Draws the selection's edges and their ends, and returns those ends. @type {(item: Item, related: Neighbour[]) => Item[]} */
function drawSelection(item, related) {
  const shown = related.filter((other) => other.item !== item).slice(0, item.level === "symbol" ? MAX_EDGES : 30);
  const heaviest = Math.max(8, ...shown.map((other) => other.count));
  pen.globalAlpha = clamp(4 / Math.sqrt(shown.length), 0.3, 0.85);
  for (const { item: other, incoming, guess, count } of shown) {
    pen.strokeStyle = incoming ? colours.in : colours.out;
    pen.lineWidth = shown.length > 40 ? 1 : 1 + (3 * count) / heaviest;
    pen.setLineDash(guess ? [6, 5] : []);
    if (incoming) bow(other, item);
    else bow(item, other);
  }
  pen.setLineDash([]);
  pen.globalAlpha = 1;
  const ends = [...new Set([item, ...shown.map((other) => other.item)])].filter(onScreen);
  for (const end of [...ends].reverse()) {
    trace(end, end === item ? 6 : 3);
    [pen.fillStyle, pen.strokeStyle] = [colours[end.kind] ?? colours.text, end === item ? colours.text : tint(end, 0.6)];
    pen.lineWidth = end === item ? 2 : 1;
    if (end.level === "symbol") pen.fill();
    pen.stroke();
  }
  return ends;
}

/** Names as many items as fit without overlap, in the order given. @type {(marked: Item[], clusters: Item[], files: Item[], symbols: Item[]) => void} */
function drawLabels(marked, clusters, files, symbols) {
  /** @type {{x: number, y: number, halfWidth: number, size: number}[]} */
  const taken = [];
  const named = new Set();
  [pen.textAlign, pen.textBaseline, pen.lineJoin, pen.lineWidth, pen.strokeStyle] = ["center", "middle", "round", 3, colours.map];

  /** @type {(item: Item, size: number, weight: number, colour: string) => void} */
  function label(item, size, weight, colour) {
    if (named.has(item) || taken.length >= MAX_LABELS) return;
    const [x, r] = [pixelX(item), item.r * view.scale];
    // A circle whose contents are on show wears its name on the rim.
    const open = view.scale > (item.level === "file" ? SYMBOL_SCALE : FILE_SCALE);
    const y = pixelY(item) + (item.level === "symbol" ? Math.max(r, 5) + 9 : open ? -r : 0);
    /** @param {number} halfWidth */
    const collides = (halfWidth) =>
      taken.some((box) => Math.abs(box.x - x) < box.halfWidth + halfWidth + 8 && Math.abs(box.y - y) < (box.size + size) / 2 + 4);
    if (y < 0 || y > height || collides(0)) return;
    const inFull = item.level === "cluster" ? open : item === selection?.item;
    const text = inFull ? title(item) : item.label.length > 28 ? `…${item.label.slice(-27)}` : item.label;
    pen.font = `${weight} ${size}px system-ui, sans-serif`;
    const halfWidth = pen.measureText(text).width / 2;
    if (collides(halfWidth)) return;
    taken.push({ x, y, halfWidth, size });
    named.add(item);
    pen.fillStyle = colour;
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
  }

  for (const item of marked.slice(0, 40)) label(item, item === selection?.item ? 14 : 12, item === selection?.item ? 700 : 500, colours.text);
  for (const item of clusters) {
    const r = item.r * view.scale;
    if (r > 14) label(item, Math.round(clamp(9 + r / 18, 11, 15)), 600, tint(item, 0.95));
  }
  for (const item of files) if (view.scale > FILE_SCALE && item.r * view.scale > 22) label(item, 12, view.scale > SYMBOL_LABEL_SCALE ? 600 : 400, tint(item, 0.9));
  for (const item of symbols) label(item, 11, 400, selection?.item.level === "symbol" ? colours.muted : colours.text);
}

// The lists and the panel

/** Strings among `children` become text nodes. @type {(tag: string, className: string, ...children: (string | Node)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @param {string} colour */
function dot(colour) {
  const made = element("span", "dot");
  made.style.background = colour;
  return made;
}

/** Where an item is; for a cluster, how big. @param {Item} item */
function place(item) {
  if (item.level === "cluster") return counted(item.children.length, "file");
  return item.level === "file" ? item.name : `${item.parent?.name}:${item.line}`;
}

/** @param {Item} item */
const title = (item) => (item.level === "file" ? item.label : item.name);

/** A button that goes to `item`. @type {(item: Item, note: string) => HTMLElement} */
function row(item, note) {
  const colour = item.level === "symbol" ? `var(--${item.kind})` : `hsl(${item.hue} 55% 58%)`;
  const [name, detail] = item.level === "cluster" ? [item.label, item.name.slice(item.label.length + 2, -1)] : [title(item), place(item)];
  const made = element("button", "row", dot(colour), element("span", "name", name), element("span", "muted", note));
  if (detail) made.append(element("small", "", element("bdi", "", detail)));
  made.title = `${title(item)}\n${place(item)}`;
  made.onclick = () => visit(item);
  return made;
}

/** A heading over rows, made a batch at a time. @type {(heading: string, className: string, entries: [Item, string][]) => HTMLElement[]} */
function section(heading, className, entries) {
  if (entries.length === 0) return [];
  const more = element("button", "more");
  const made = element("section", className, element("h2", "", `${heading} · ${numbers.format(entries.length)}`), more);
  made.ariaLabel = heading;
  let shown = 0;
  /** @param {number} count */
  const extend = (count) => {
    more.before(...entries.slice(shown, (shown += count)).map(([item, note]) => row(item, note)));
    more.textContent = `${numbers.format(entries.length - shown)} more`;
    if (shown >= entries.length) more.remove();
  };
  more.onclick = () => extend(200);
  extend(8);
  return [made];
}

/** @param {Item | null} item */
function select(item) {
  selection = item && { item, related: neighbours(item) };
  byId("panel").hidden = !item;
  graph.clusters.forEach((cluster, index) => (byId("clusters").children[index].ariaCurrent = String(cluster === item)));
  redraw();
  if (!item || !selection) return;
  const { related } = selection;
  /** @param {Neighbour} other */
  const note = (other) => (other.guess ? "guess" : other.kind === "use" ? counted(other.count, "edge") : "");
  /** @param {Item} other */
  const summary = (other) => (other.level === "symbol" ? other.kind : counted(other.size, "symbol"));
  byId("details").replaceChildren(
    element("p", "muted", item.level === "symbol" ? item.kind : `${item.level} · ${summary(item)}`),
    element("h3", "", title(item)),
    element("p", "place", place(item)),
    ...SECTIONS.flatMap(([kind, incoming, heading]) => {
      const listed = related.filter((other) => other.kind === kind && other.incoming === incoming);
      return section(heading, incoming ? "in" : "out", listed.map((other) => [other.item, note(other)]));
    }),
    ...section(item.level === "file" ? "Symbols" : "Files", "", item.children.map((child) => [child, summary(child)])),
    ...(item.parent ? [element("h2", "", `In ${item.parent.level}`), row(item.parent, summary(item.parent))] : []),
  );
  byId("panel").scrollTop = 0;
}

/** Selects `item` and flies to it: to a symbol, with its file and nearer neighbours in view. @param {Item} item */
function visit(item) {
  select(item);
  const near = (selection?.related ?? []).map((other) => other.item).filter((other) => Math.hypot(other.x - item.x, other.y - item.y) < 45);
  reveal(item.level === "symbol" ? enclose([item.parent ?? item, ...near]) : item);
}

let activeResult = 0;

function showResults() {
  const searching = searchBox.value.trim() !== "";
  const found = search(graph, searchBox.value);
  const rows = found.slice(0, MAX_RESULTS).map((item, index) => Object.assign(row(item, item.kind), { id: `result-${index}`, role: "option" }));
  byId("results").replaceChildren(...rows);
  byId("results").hidden = !searching;
  byId("clusters").hidden = searching;
  byId("listing").textContent = searching ? (found.length > rows.length ? `Best ${rows.length} of ` : "") + counted(found.length, "result") : "Clusters";
  searchBox.ariaExpanded = String(searching);
  activateResult(0);
}

/** @param {number} index */
function activateResult(index) {
  const rows = [...byId("results").children];
  activeResult = rows.length && (index + rows.length) % rows.length;
  rows.forEach((result, at) => (result.ariaSelected = String(at === activeResult)));
  rows[activeResult]?.scrollIntoView({ block: "nearest" });
  searchBox.setAttribute("aria-activedescendant", rows[activeResult]?.id ?? "");
}

// Input

/** @param {MouseEvent} event */
function itemUnder(event) {
  const point = { x: view.x + (event.offsetX - width / 2) / view.scale, y: view.y + (event.offsetY - height / 2) / view.scale, r: 3 / view.scale };
  return itemAt(graph, point, view.scale > SYMBOL_SCALE ? "symbol" : view.scale > FILE_SCALE ? "file" : "cluster");
}

/** @param {MouseEvent} event */
function showTip(event) {
  const [item, tip] = [itemUnder(event), byId("tip")];
  tip.hidden = !item;
  canvas.style.cursor = item ? "pointer" : "";
  if (!item) return;
  tip.replaceChildren(title(item), element("small", "", `${item.kind} · ${place(item)}`));
  const [x, y] = [Math.min(event.offsetX + 14, width - tip.offsetWidth), Math.min(event.offsetY + 18, height - tip.offsetHeight)];
  tip.style.translate = `${x}px ${y}px`;
}

function listenToPointer() {
  /** The last event of each finger or button that is down. @type {Map<number, PointerEvent>} */
  const held = new Map();
  let travel = 0;
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    if (held.size === 0) travel = 0;
    held.set(event.pointerId, event);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const last = held.get(event.pointerId);
    if (!last) return showTip(event);
    held.set(event.pointerId, event);
    travel += Math.hypot(event.x - last.x, event.y - last.y);
    const pivot = [...held.values()].find((other) => other !== event);
    if (!pivot) return panBy(last.x - event.x, last.y - event.y, 0);
    const [before, after] = [last, event].map(({ x, y }) => Math.max(1, Math.hypot(x - pivot.x, y - pivot.y)));
    zoomBy(after / before, pivot.offsetX, pivot.offsetY, 0);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => held.delete(event.pointerId);
  canvas.onpointerleave = () => (byId("tip").hidden = true);
  canvas.onclick = (event) => travel < 5 && select(itemUnder(event));
  canvas.ondblclick = (event) => (selection ? visit(selection.item) : zoomBy(2, event.offsetX, event.offsetY));
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    // A trackpad's pinch arrives as small steps with Ctrl held.
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    zoomBy(2 ** (-clamp(pixels, -300, 300) / 300), event.offsetX, event.offsetY);
  }, { passive: false });
}

function listenToKeys() {
  /** @type {Record<string, () => void>} */
  const onMap = {
    "/": () => { searchBox.focus(); searchBox.select(); },
    "+": () => zoomBy(1.6), "=": () => zoomBy(1.6), "-": () => zoomBy(1 / 1.6), 0: () => showAll(),
    ArrowLeft: () => panBy(-120, 0, 160), ArrowRight: () => panBy(120, 0, 160),
    ArrowUp: () => panBy(0, -120, 160), ArrowDown: () => panBy(0, 120, 160),
    Escape: () => select(null),
  };
  /** @type {Record<string, () => void>} */
  const inSearch = {
    ArrowUp: () => activateResult(activeResult - 1), ArrowDown: () => activateResult(activeResult + 1),
    Enter: () => document.getElementById(`result-${activeResult}`)?.click(),
    Escape: () => { searchBox.value = ""; showResults(); canvas.focus(); },
  };
  document.onkeydown = (event) => {
    const action = (event.target === searchBox ? inSearch : onMap)[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    event.preventDefault();
    action();
  };
}

/** @param {boolean} wanted */
function setDark(wanted) {
  dark = document.documentElement.classList.toggle("dark", wanted);
  const style = getComputedStyle(document.documentElement);
  colours = Object.fromEntries([...KINDS, "map", "text", "muted", "in", "out"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
  redraw();
}

function resize() {
  const fitted = width === 0 || (view.x === 0 && view.y === 0 && view.scale === fitScale());
  [width, height] = [Math.max(1, canvas.clientWidth), Math.max(1, canvas.clientHeight)];
  [canvas.width, canvas.height] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (fitted) view = { x: 0, y: 0, scale: fitScale() };
  draw(); // at once, since resizing has blanked the canvas
}

function start() {
  document.title = `${data.name} · code graph`;
  byId("name").textContent = data.name;
  byId("totals").textContent = [counted(data.symbols.length, "symbol"), counted(data.files.length, "file"), counted(data.edges.length, "edge")].join(" · ");
  byId("empty").hidden = graph.clusters.length > 0;
  for (const cluster of graph.clusters) byId("clusters").append(row(cluster, numbers.format(cluster.size)));
  byId("legend").append(...KINDS.flatMap((kind) => [dot(`var(--${kind})`), kind === "file" ? "top level" : kind]));

  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => setDark(prefersDark.matches);
  setDark(prefersDark.matches);
  resize();
  new ResizeObserver(resize).observe(canvas);

  byId("zoom-in").onclick = () => zoomBy(1.6);
  byId("zoom-out").onclick = () => zoomBy(1 / 1.6);
  byId("fit").onclick = () => showAll();
  byId("theme").onclick = () => setDark(!dark);
  byId("close").onclick = () => select(null);
  searchBox.oninput = showResults;
  listenToPointer();
  listenToKeys();
}

start();

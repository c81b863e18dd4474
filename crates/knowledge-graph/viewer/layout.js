// The graph as a tree of circles (clusters, files, symbols), and the questions asked of it.
//
// The same data always gives the same layout, and siblings never overlap.
// This file knows nothing of the DOM. It is joined with viewer.js into one script.
"use strict";
/* exported buildGraph, enclose, itemAt, neighbours, search */

/**
 * @typedef {object} Data What `savant graph export` embeds. Numbers index the arrays.
 * @property {string} name
 * @property {string[]} clusters
 * @property {{path: string, cluster: number}[]} files
 * @property {{name: string, kind: string, file: number, line: number}[]} symbols
 * @property {{from: number, to: number, kind: string, guess: boolean}[]} edges
 */
/** @typedef {{x: number, y: number, r: number}} Circle */
/** @typedef {"cluster" | "file" | "symbol"} Level */
/**
 * @typedef {object} Item A cluster, a file or a symbol.
 * @property {Level} level
 * @property {string} name For a file, its path.
 * @property {string} label The short name drawn on the map: for the cluster `src (main.rs)`, `src`.
 * @property {string} kind
 * @property {number} line
 * @property {number} size How many symbols it holds.
 * @property {number} hue Its cluster's.
 * @property {Item | null} parent
 * @property {Item[]} children
 * @property {Edge[]} edges Those that start or end inside it and cross its border.
 * @property {number} x
 * @property {number} y
 * @property {number} r
 */
/** @typedef {{from: Item, to: Item, kind: string, guess: boolean}} Edge */
/** @typedef {{from: Item, to: Item, weight: number}} Link All edges between two items, either way. */
/** @typedef {{item: Item, incoming: boolean, kind: string, guess: boolean, count: number}} Neighbour */
/** @typedef {ReturnType<typeof buildGraph>} Graph */

const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

/**
 * Lays the data out. Each list in the result starts with its most prominent entry.
 * @param {Data} data
 */
function buildGraph(data) {
  const allClusters = data.clusters.map((name) => newItem("cluster", name, name.replace(/ \(.*\)$/, ""), null));
  const allFiles = data.files.map(({ path, cluster }) => newItem("file", path, baseName(path), allClusters[cluster]));
  const symbols = data.symbols.map(({ name, kind, file, line }) => {
    const item = newItem("symbol", name, kind === "file" ? "(top level)" : ownName(name), allFiles[file]);
    item.kind = kind;
    item.line = line;
    for (let holder = /** @type {Item | null} */ (item); holder; holder = holder.parent) holder.size++;
    return item;
  });
  for (const { from, to, kind, guess } of data.edges) {
    const edge = { from: symbols[from], to: symbols[to], kind, guess };
    if (from === to) edge.from.edges.push(edge);
    /** @type {Item | null} */ let a = edge.from;
    /** @type {Item | null} */ let b = edge.to;
    for (; a && b && a !== b; a = a.parent, b = b.parent) {
      a.edges.push(edge);
      b.edges.push(edge);
    }
  }

  const clusters = allClusters.filter((cluster) => cluster.children.length > 0);
  allFiles.forEach(arrangeSymbols);
  for (const cluster of clusters) cluster.r = pack(cluster.children, 0.5) * 1.03 + 1;
  const radius = pack(clusters, 1 + Math.sqrt(symbols.length) / 30);
  clusters.sort((a, b) => b.size - a.size);
  clusters.forEach((cluster, rank) => settle(cluster, (215 + (rank * GOLDEN_ANGLE * 180) / Math.PI) % 360));

  return {
    bounds: { x: 0, y: 0, r: Math.max(radius, 8) },
    clusters,
    files: allFiles.sort((a, b) => b.r - a.r),
    symbols: symbols.sort((a, b) => b.edges.length - a.edges.length),
    clusterLinks: strongestLinks(clusters, 2),
    fileLinks: strongestLinks(allFiles, 2).filter(({ from, to }) => from.parent === to.parent),
  };
}

/** @type {(level: Level, name: string, label: string, parent: Item | null) => Item} */
function newItem(level, name, label, parent) {
  const item = { level, name, label, kind: level, line: 0, size: 0, hue: 0, parent, children: [], edges: [], x: 0, y: 0, r: 0 };
  parent?.children.push(item);
  return item;
}

/** A file's name, with its folder if the name alone says nothing. @param {string} path */
function baseName(path) {
  return path.split("/").slice(/\/(mod|lib|index|__init__)\.\w+$/.test(path) ? -2 : -1).join("/");
}

/** `Font::desc` and `Font.desc` give `desc`. @param {string} name */
function ownName(name) {
  return name.slice(Math.max(name.lastIndexOf(":"), name.lastIndexOf(".")) + 1) || name;
}

/** Sets a file's symbols on a sunflower spiral, the best connected in the middle. @param {Item} file */
function arrangeSymbols(file) {
  file.children.sort((a, b) => b.edges.length - a.edges.length);
  file.children.forEach((symbol, index) => {
    const distance = index && Math.sqrt(index + 0.8);
    symbol.x = distance * Math.cos(index * GOLDEN_ANGLE);
    symbol.y = distance * Math.sin(index * GOLDEN_ANGLE);
    symbol.r = Math.min(0.62, 0.22 + 0.06 * Math.log2(1 + symbol.edges.length));
  });
  file.r = Math.sqrt(file.size) + 0.9;
}

/**
 * Packs siblings around the origin, largest first. Each takes the free notch between two
 * earlier ones that best trades nearness to what it is linked with against compactness.
 * @param {Item[]} items
 * @param {number} gap
 * @returns {number} The radius that holds them all.
 */
function pack(items, gap) {
  items.sort((a, b) => b.r - a.r);
  /** @type {Set<Item>} */
  const placed = new Set();
  /** @type {{a: Item, b: Item, blocker: Item | null, misses: number}[]} */
  let notches = [];
  for (const item of items) {
    const goal = attraction(item, placed);
    let best = null;
    let bestCost = Infinity;
    for (const notch of notches) {
      const spot = touching(notch.a, notch.b, item.r + gap);
      const cost = (spot.x - goal.x) ** 2 + (spot.y - goal.y) ** 2 + 1.5 * (spot.x ** 2 + spot.y ** 2);
      if (!(cost < bestCost)) continue;
      // What blocked a notch last time nearly always still does, which saves the scan.
      if (!notch.blocker || !overlaps(spot, notch.blocker)) notch.blocker = firstOverlap(spot, placed);
      if (notch.blocker) notch.misses++;
      else [best, bestCost] = [{ spot, beside: [notch.a, notch.b] }, cost];
    }
    if (best) [item.x, item.y] = [best.spot.x, best.spot.y];
    else if (placed.size > 0) {
      const last = [...placed].reduce((a, b) => (b.x + b.r > a.x + a.r ? b : a));
      [item.x, item.y] = [last.x + last.r + gap + item.r, last.y];
      best = { beside: [last] };
    }
    // Forgetting long-buried notches keeps a cluster of thousands of files quick.
    notches = notches.filter((notch) => notch.misses < 100);
    for (const other of best?.beside ?? []) {
      notches.push({ a: item, b: other, blocker: null, misses: 0 }, { a: other, b: item, blocker: null, misses: 0 });
    }
    placed.add(item);
  }
  const hull = enclose(items);
  for (const item of items) [item.x, item.y] = [item.x - hull.x, item.y - hull.y];
  return hull.r;
}

/** The weighted centre of the placed items that `item` has edges with. @type {(item: Item, placed: Set<Item>) => {x: number, y: number}} */
function attraction(item, placed) {
  let [x, y, total] = [0, 0, 1e-9];
  for (const [other, count] of linkWeights(item)) {
    if (!placed.has(other)) continue;
    const pull = count ** 2 / other.edges.length; // or everything would crowd the one hub
    [x, y, total] = [x + other.x * pull, y + other.y * pull, total + pull];
  }
  return { x: x / total, y: y / total };
}

/** The circle of radius `r` that touches both, to one side of a→b; at NaN if none does. @type {(a: Circle, b: Circle, r: number) => Circle} */
function touching(a, b, r) {
  const dx = b.x - a.x;
  const dy = b.y - a.y;
  const span = dx * dx + dy * dy;
  const along = (span + (a.r + r) ** 2 - (b.r + r) ** 2) / (2 * span);
  const across = Math.sqrt((a.r + r) ** 2 / span - along * along);
  return { x: a.x + along * dx - across * dy, y: a.y + along * dy + across * dx, r };
}

/** @type {(a: Circle, b: Circle) => boolean} */
function overlaps(a, b) {
  return (a.x - b.x) ** 2 + (a.y - b.y) ** 2 < (a.r + b.r - 1e-6) ** 2;
}

/** @type {(circle: Circle, items: Iterable<Item>) => Item | null} */
function firstOverlap(circle, items) {
  for (const item of items) if (overlaps(circle, item)) return item;
  return null;
}

/**
 * Nearly the smallest circle around `circles`, found by ever shorter steps towards the farthest.
 * @param {Circle[]} circles
 * @returns {Circle}
 */
function enclose(circles) {
  let { x, y } = circles[0] ?? { x: 0, y: 0 };
  for (let step = 2; ; step++) {
    let [r, dx, dy] = [0, 0, 0];
    for (const circle of circles) {
      const reach = Math.sqrt((circle.x - x) ** 2 + (circle.y - y) ** 2) + circle.r;
      if (reach > r) [r, dx, dy] = [reach, circle.x - x, circle.y - y];
    }
    if (step === 100) return { x, y, r };
    [x, y] = [x + dx / step, y + dy / step];
  }
}

/** Turns positions within `item` into positions on the map. @type {(item: Item, hue: number) => void} */
function settle(item, hue) {
  item.hue = hue;
  for (const child of item.children) {
    child.x += item.x;
    child.y += item.y;
    settle(child, hue);
  }
}

/** The item at `level` that holds `item`. @type {(item: Item, level: Level) => Item} */
function holderAt(item, level) {
  while (item.level !== level && item.parent) item = item.parent;
  return item;
}

/** How many edges join `item` with each other item of its level. @param {Item} item */
function linkWeights(item) {
  /** @type {Map<Item, number>} */
  const weights = new Map();
  for (const edge of item.edges) {
    const from = holderAt(edge.from, item.level);
    const other = from === item ? holderAt(edge.to, item.level) : from;
    weights.set(other, (weights.get(other) ?? 0) + 1);
  }
  return weights;
}

/** Each item's heaviest few links: all of them would hide the map. @type {(items: Item[], each: number) => Link[]} */
function strongestLinks(items, each) {
  /** @type {Map<Item, Item[]>} */
  const chosen = new Map();
  const links = items.flatMap((from) => {
    const heaviest = [...linkWeights(from)].sort((a, b) => b[1] - a[1]).slice(0, each);
    chosen.set(from, heaviest.map(([to]) => to));
    return heaviest.filter(([to]) => !chosen.get(to)?.includes(from)).map(([to, weight]) => ({ from, to, weight }));
  });
  return links.sort((a, b) => b.weight - a.weight);
}

/**
 * What `item` uses and is used by, at its own level: sure ones first, then the heaviest.
 * Edges between files or clusters merge into the kind "use", a guess only if all of them are.
 * @param {Item} item
 * @returns {Neighbour[]}
 */
function neighbours(item) {
  /** @type {Map<Item, Neighbour[]>} */
  const found = new Map();
  for (const edge of item.edges) {
    const kind = item.level === "symbol" ? edge.kind : "use";
    const [from, to] = [holderAt(edge.from, item.level), holderAt(edge.to, item.level)];
    for (const incoming of [true, false]) {
      if ((incoming ? to : from) !== item) continue;
      const other = incoming ? from : to;
      const entries = found.get(other) ?? [];
      found.set(other, entries);
      let entry = entries.find((known) => known.incoming === incoming && known.kind === kind);
      if (!entry) entries.push((entry = { item: other, incoming, kind, guess: true, count: 0 }));
      entry.count++;
      entry.guess &&= edge.guess;
    }
  }
  return [...found.values()]
    .flat()
    .sort((a, b) => +a.guess - +b.guess || b.count - a.count || b.item.edges.length - a.item.edges.length);
}

/** The innermost item under `point`, no deeper than `level`. @type {(graph: Graph, point: Circle, level: Level) => Item | null} */
function itemAt(graph, point, level) {
  /** @type {Item | null} */
  let found = null;
  for (let items = graph.clusters; found?.level !== level; items = found.children) {
    /** @type {Item | null} */
    const inner = firstOverlap({ ...point, r: 0 }, items) ?? firstOverlap(point, items);
    if (!inner) break;
    found = inner;
  }
  return found;
}

/**
 * Symbols and files that match every word of `query`, best first; among equals, the best
 * connected. A symbol's path counts too, so `parse lexer.rs` narrows `parse` to one file.
 * @param {Graph} graph
 * @param {string} query
 * @returns {Item[]}
 */
function search(graph, query) {
  const words = query.toLowerCase().replaceAll("::", ".").split(/\s+/).filter(Boolean);
  const hits = [];
  for (const item of words.length > 0 ? [...graph.symbols, ...graph.files] : []) {
    if (item.level === "symbol" && item.kind === "file") continue; // its file stands for it
    const name = item.name.toLowerCase().replaceAll("::", ".");
    const label = item.label.toLowerCase();
    const scores = words.map((word) => matchScore(word, name, label));
    if (!scores.some(Boolean)) continue;
    const path = holderAt(item, "file").name.toLowerCase();
    if (words.some((word, index) => !scores[index] && !path.includes(word))) continue;
    const bonus = (item.label === query.trim() ? 0.5 : 0) + (item.level === "symbol" ? 0.25 : 0);
    hits.push({ item, score: scores.reduce((a, b) => a + b, bonus) });
  }
  return hits.sort((a, b) => b.score - a.score).map((hit) => hit.item);
}

/** From 5 for the very name to 1 for an abbreviation of it, or 0. @type {(word: string, name: string, label: string) => number} */
function matchScore(word, name, label) {
  if (word === label || word === name) return 5;
  if (label.startsWith(word)) return 4;
  if (label.includes(word)) return 3;
  if (name.includes(word)) return 2;
  if (word[0] !== label[0]) return 0;
  let matched = 0;
  for (const letter of label) if (letter === word[matched]) matched++;
  return matched === word.length ? 1 : 0;
}

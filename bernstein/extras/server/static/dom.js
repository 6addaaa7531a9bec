// The only way that anything reaches the page. Strings become text nodes, so no agent's words are markup.

const SVG = new Set(["svg", "g", "path", "rect", "line", "text", "circle", "title"]);

export const byId = (id) => document.getElementById(id);

// h("div.card", {onclick, style: {width}}, ...children)
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node[name] = value;
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}

const present = (children) => children.flat(3).filter((child) => child != null && child !== false && child !== "");
const HANDLERS = ["onclick", "oninput"];

// Changes only what differs, so that focus, scrolling, a selection and half-typed text outlast an update.
export function show(parent, ...children) {
  const fresh = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const key = (node) => node.dataset?.key;
  const keyed = new Map([...parent.childNodes].filter(key).map((node) => [key(node), node]));
  const wanted = new Set(fresh.map(key));
  for (const [name, node] of keyed) if (!wanted.has(name)) node.remove();
  let next = parent.firstChild;
  for (const node of fresh) {
    const old = key(node) ? keyed.get(key(node)) : next && !key(next) && next;
    const kept = old && old.nodeName === node.nodeName ? update(old, node) : node;
    if (kept === next) next = next.nextSibling;
    else parent.insertBefore(kept, next);
  }
  while (next) {
    const stale = next;
    next = next.nextSibling;
    stale.remove();
  }
}

function update(old, node) {
  if (old instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = node.style.cssText; // The page's policy forbids the attribute.
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = node[name];
  show(old, [...node.childNodes]);
  return old;
}

export function toast(message) {
  const box = byId(byId("task").open ? "task-said" : "toast");
  box.textContent = message;
  box.hidden = false;
  clearTimeout(box.timer);
  box.timer = setTimeout(() => (box.hidden = true), 6000);
}

export const money = (usd) => (usd == null ? "unknown" : `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`);
export const counted = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const when = (at) => new Date(at * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const empty = (text) => h("p.empty", {}, text);

export function duration(seconds) {
  if (seconds < 59.5) return `${+seconds.toFixed(seconds < 10 ? 1 : 0)}s`;
  const minutes = Math.floor(Math.round(seconds) / 60);
  return minutes < 60 ? `${minutes}m ${Math.round(seconds) % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

// Round numbers from 0 to `most`, about `count` of them.
export function ticks(most, count) {
  const unit = 10 ** Math.floor(Math.log10(most / count));
  const step = [1, 2, 5, 10].map((it) => it * unit).find((it) => most / it <= count);
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => index * step);
}

// Each status or result: the word for it, and its colour.
const WORDS = {
  planned: ["waiting", "idle"], open: ["ready", "idle"], claimed: ["claimed", "work"], in_progress: ["working", "work"],
  orphaned: ["adopting", "work"], done: ["in the gates", "gate"], closed: ["landed", "good"], blocked: ["blocked", "warn"],
  waiting_for_subtasks: ["split up", "idle"], pending_approval: ["needs you", "warn"], failed: ["failed", "bad"],
  running: ["running", "work"], succeeded: ["succeeded", "good"], stopped: ["stopped", "warn"], passed: ["passed", "good"],
  flaky: ["flaky", "warn"], tolerated: ["tolerated", "warn"], noted: ["findings", "warn"], already_red: ["already red", "bad"], ok: ["ok", "good"],
  could_not_run: ["could not run", "bad"], signed: ["signed", "good"], invalid: ["invalid", "bad"],
  warning: ["warning", "warn"], none: ["none yet", "idle"], verified: ["verified", "good"],
};
export const word = (status) => WORDS[status]?.[0] ?? status;
export const tone = (status) => WORDS[status]?.[1] ?? "idle";
export const pill = (status) => h(`span.pill.${tone(status)}`, {}, word(status));

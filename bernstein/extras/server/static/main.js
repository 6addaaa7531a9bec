// Keeps the screen that the URL names up to date.

import { get, listen, pause, post, runPath } from "./api.js";
import { boardView, columnOf } from "./board.js";
import { compose } from "./compose.js";
import { costView } from "./cost.js";
import { byId, empty, h, show, toast } from "./dom.js";
import { graphView } from "./graph.js";
import { historyView, pastRuns } from "./history.js";
import { place } from "./places.js";
import { receiptView } from "./receipt.js";
import { showTrouble, signIn } from "./signin.js";
import { summary } from "./summary.js";
import { TASK_KEYS, taskView } from "./task.js";
import { timelineView } from "./timeline.js";

// A view fetches what it needs and returns a function that draws it, so that drawing again waits for no server.
const VIEWS = { board: boardView, graph: graphView, timeline: timelineView, cost: costView, receipt: receiptView, history: historyView, task: taskView };

// What the views are given.
const page = {
  board: null,
  place: null,
  mayAct: false,
  refresh,
  redraw() {},
  compose: (text) => compose(page, text),
  // Gives the server's answer, or false after saying what went wrong.
  async act(path, body, said, options) {
    if (acting.has(path)) return false;
    acting.add(path);
    try {
      const answer = await post(path, body, options);
      if (said) toast(said);
      return answer;
    } catch (error) {
      toast(error.message, true);
      return false;
    } finally {
      acting.delete(path);
      hurry();
    }
  },
};
const acting = new Set(), scrolled = new Map();
let isSignedIn, listening, loading, stale, lastLook, drawnUrl, wake = () => {};

// However fast events come, loading takes a quarter of the time at most.
async function refresh() {
  stale = true;
  if (loading) return;
  loading = true;
  while (stale && isSignedIn) {
    stale = false;
    const began = performance.now(), woken = new Promise((resolve) => (wake = resolve));
    await load().then(() => showTrouble(), (error) => (error.status === undefined ? reportError(error) : isSignedIn && showTrouble(error.message)));
    await Promise.race([woken, pause(Math.min(2, Math.max(0.15, (3 * (performance.now() - began)) / 1000)))]);
  }
  loading = false;
}

// What the user does is not kept waiting.
function hurry() {
  wake();
  refresh();
}

// After a restart the latest run is empty, and what the user came for is in the one before.
async function boardAt(here) {
  const board = await get(runPath(here.run, "/board"));
  if (here.run !== "latest" || here.view === "history" || board.tasks.length || board.goals.length) return board;
  const earlier = (await pastRuns(board)).find((it) => it.tasks);
  return earlier ? { ...(await get(runPath(earlier.id, "/board"))), standsIn: true } : board;
}

async function load() {
  const url = location.hash, here = place();
  let board, draw;
  try {
    // On the way to a task, the board at hand will do until the next look.
    const isAtHand = here.view === "task" && url !== drawnUrl && page.board?.run_id === here.run;
    board = isAtHand ? page.board : await boardAt(here);
    stale ||= isAtHand;
    draw = await VIEWS[here.view](Object.assign(Object.create(page), { board, place: here }));
  } catch (error) {
    if (error.status !== 404) throw error;
    here.view = "missing";
    draw = () => h("div.card.welcome", {}, empty(error.message), h("a", { href: "#/" }, "Go to the board"));
  }
  if (url !== location.hash || !isSignedIn) return;
  Object.assign(page, { board, place: here, redraw: () => url === location.hash && isSignedIn && paint(draw) });
  page.redraw();
  if (url !== drawnUrl) scrollTo(0, (here.view === "board" && scrolled.get(url)) || 0);
  drawnUrl = url;
  document.body.ariaBusy = null;
}

function paint(draw) {
  const { board, place: { view } } = page;
  byId("task").hidden = view !== "task";
  byId("run").hidden = view === "task";
  const drawn = draw();
  if (view !== "task") {
    drawn.dataset.key = `${view} ${board?.run_id}`;
    show(byId("summary"), view !== "history" && view !== "missing" && summary(page));
    show(byId("view"), drawn);
  }
  const waiting = board ? board.tasks.filter((task) => columnOf(task) === "needs").length + board.cards.filter((card) => !card.task).length : 0;
  const subject = view === "task" ? `${byId("task-title").textContent} · ` : "";
  document.title = `${waiting ? `(${waiting}) ` : ""}${subject}${byId("repository").textContent} · Bernstein`;
}

// The server's summaries may trail its events a little, so the last event is followed by one more look.
function onNews() {
  refresh();
  clearTimeout(lastLook);
  lastLook = setTimeout(refresh, 1500);
}

function showLink(isUp) {
  Object.assign(byId("link"), { textContent: isUp ? "live" : "offline", className: `pill ${isUp ? "good" : "bad"}` });
  if (!isUp) refresh();
}

// A browser has six connections to a server, so a tab that is out of sight gives up its stream.
function listenIfVisible() {
  listening?.abort();
  if (!isSignedIn || document.hidden) return;
  listening = new AbortController();
  listen(listening.signal, onNews, showLink);
}

function moveFocus(by) {
  const tiles = [...document.querySelectorAll("a.tile")];
  tiles[Math.max(0, tiles.indexOf(document.activeElement) + by)]?.focus();
}

const KEYS = { g: () => page.mayAct && page.compose(), "?": () => byId("keys").showModal() };
const RUN_KEYS = { j: () => moveFocus(1), k: () => moveFocus(-1), r: () => byId("review")?.click(), "/": () => byId("filter")?.focus() };

addEventListener("keydown", (event) => {
  const { key, target } = event, isTask = page.place?.view === "task";
  if (!isSignedIn || event.altKey || event.ctrlKey || event.metaKey || document.querySelector("dialog[open], :popover-open")) return;
  if (target.matches("input, textarea, select")) return key === "Escape" && target.blur();
  const tab = /^[1-9]$/.test(key) && byId(isTask ? "task-tabs" : "tabs")?.children[key - 1];
  const action = tab ? () => tab.click() : { ...KEYS, ...(isTask ? TASK_KEYS : RUN_KEYS) }[key];
  if (!action) return;
  event.preventDefault();
  // Most keys are for what is on the screen, and that may still be the task before.
  if (drawnUrl === location.hash || Object.hasOwn(KEYS, key)) action(event);
});

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
};
byId("new").onclick = () => page.compose();
byId("open-keys").onclick = () => byId("keys").showModal();
byId("menu").onclick = () => byId("menu").hidePopover();
for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();

addEventListener("beforeinstallprompt", (event) => {
  event.preventDefault();
  Object.assign(byId("install"), { hidden: false, onclick: () => event.prompt() });
});
addEventListener("load", async () => {
  // The page's policy lets it make one policy of its own, and this one names a single script.
  const url = globalThis.trustedTypes?.createPolicy("worker", { createScriptURL: () => "worker.js" }).createScriptURL("") ?? "worker.js";
  if (!(await navigator.serviceWorker?.register(url).catch(() => null))) return;
  (await navigator.serviceWorker.ready).active.postMessage(performance.getEntriesByType("resource").map((it) => it.name));
});

history.scrollRestoration = "manual";
addEventListener("scroll", () => page.place?.view === "board" && drawnUrl === location.hash && scrolled.set(drawnUrl, scrollY), { passive: true });
addEventListener("hashchange", () => {
  document.body.ariaBusy = "true";
  if (byId("toast").matches(".error")) byId("toast").hidden = true; // It was about the screen before.
  hurry();
});
addEventListener("resize", () => page.redraw());
document.addEventListener("visibilitychange", listenIfVisible);
// What agents and gates print is not in the journal, so no event tells of it.
const isBusy = (board) => board?.state === "running" && (board.running_gates.length > 0 || board.tasks.some((it) => columnOf(it) === "working"));
setInterval(() => !document.hidden && isBusy(page.board) && refresh(), 1500);
setInterval(refresh, 15_000);

signIn({
  onEnter(me) {
    [isSignedIn, page.mayAct] = [true, me.role !== "viewer"];
    listenIfVisible();
    hurry();
  },
  onLeave() {
    isSignedIn = false;
    listenIfVisible();
  },
});

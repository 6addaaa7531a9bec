// Who did what, and when: one lane for each agent and each gate runner.

import { get, runPath } from "./api.js";
import { duration, empty, h, ticks } from "./dom.js";
import { taskUrl } from "./places.js";

const MOST_SPANS = 2000;
const KINDS = {
  work: ["agent at work", "work"], rework: ["retry or conflict", "warn"], review: ["review", "gate"],
  gates: ["gates", "good"], prepare: ["preparing and saving", "idle"], save: [null, "idle"],
};

const hasFailed = (span) => span.failure && !["question", "interrupted"].includes(span.failure);

export async function timelineView(page) {
  const timeline = await get(runPath(page.board.run_id, "/timeline"));
  return () => lanesOf(timeline);
}

function lanesOf(timeline) {
  const spans = timeline.spans.filter((span) => span.lane && KINDS[span.kind]).slice(-MOST_SPANS);
  if (!spans.length) return h("div.card", {}, empty("Nothing has run yet."));
  const start = Math.min(...spans.map((it) => it.start)), length = Math.max(...spans.map((it) => it.end)) - start || 1;
  const share = (seconds) => `${(100 * seconds) / length}%`;
  const titles = new Map(timeline.tasks.map((task) => [task.id, task.title]));
  const bar = (span) => {
    const title = [titles.get(span.task), span.kind, duration(span.end - span.start), span.detail, span.failure].filter(Boolean).join(" · ");
    const style = { left: share(span.start - start), width: share(span.end - span.start) };
    const href = titles.has(span.task) && taskUrl(timeline.run, span.task);
    return h(`a.span.${hasFailed(span) ? "bad" : KINDS[span.kind][1]}`, { style, title, href, tabindex: -1, "aria-label": title }, KINDS[span.kind][1] !== "idle" && h("span", {}, span.task));
  };
  const lanes = [...new Set(spans.map((span) => span.lane))].sort(new Intl.Collator("en", { numeric: true }).compare);
  const unit = length > 4 * 3600 ? 3600 : length > 240 ? 60 : 1;
  const marks = ticks(length / unit, innerWidth < 700 ? 4 : 10).map((it) => it * unit);
  const lane = (name, children) => h("div.lane", {}, h("span.quiet", {}, name), h("div.track", {}, children));
  const landings = timeline.landings.filter((it) => it.at >= start).map((it) =>
    h("i.landing", { style: { left: share(Math.min(it.at - start, length)) }, title: `${it.task} landed as ${it.commit.slice(0, 8)}` }));
  const legend = [...Object.values(KINDS).filter(([label]) => label), ["failed", "bad"]];
  return h("div.card.timeline", {},
    lanes.map((name) => lane(name, spans.filter((span) => span.lane === name).map(bar))),
    lane("landed", landings),
    h("div.lane.axis", {}, h("span"), h("div", {}, marks.map((at) => h("span.quiet", { style: { left: share(at) } }, duration(at))))),
    h("div.row.legend", {}, legend.map(([label, colour]) => h(`span.${colour}`, {}, label))));
}

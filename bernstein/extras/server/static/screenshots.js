// What a task's `page` signals saw, without its change and with it.

import { get, request } from "./api.js";
import { h } from "./dom.js";

let known = { pages: [] };

// An <img> cannot send the token, so the pictures are fetched.
export async function loadScreenshots(task, path) {
  const key = `${path} ${task.change} ${task.status} ${task.gates.map((it) => it.seconds)}`;
  if (known.key === key) return known.pages;
  const listed = task.signals.some((it) => it.startsWith("page:")) ? await get(`${path}/screenshots`) : [];
  const url = (name) => name && request(`${path}/screenshots/${name}`).then((it) => it.blob()).then(URL.createObjectURL, () => null);
  const pages = await Promise.all(listed.map(async (it) => ({ page: it.page, before: await url(it.before), after: await url(it.after) })));
  for (const it of known.pages) [it.before, it.after].filter(Boolean).forEach(URL.revokeObjectURL);
  known = { key, pages };
  return pages;
}

export function screenshots(pages) {
  const figure = (src, label, page) => src && h("figure", {}, h("figcaption.quiet", {}, label),
    h("a", { href: src, target: "_blank" }, h("img", { src, alt: `${page} ${label.toLowerCase()} the change` })));
  return pages.map((it, index) => h("section.card.padded.screenshots", { "data-key": `page ${index}` }, h("h3", {}, "The page ", h("code", {}, it.page)),
    h("div", {}, figure(it.before, "Before", it.page), figure(it.after, "After", it.page))));
}

// What the user has typed to a task or a card and has yet to send. Every field and tab that shows it has the same text.

import { kept } from "./api.js";

export const draftOf = (run, subject) => `reply ${run} ${subject}`;
export const commentsOf = (run, task) => `comments ${run} ${task}`;
export const hasUnsent = (run, task) => Boolean(kept.get(draftOf(run, task), "").trim()) || kept.get(commentsOf(run, task), []).length > 0;

// The attributes of a field that holds it.
export const drafting = (draft, then = () => {}) => ({
  "data-key": draft, "data-draft": draft, value: kept.get(draft, ""),
  oninput: (event) => { kept.set(draft, event.target.value); then(); },
});

function showDrafts() {
  for (const field of document.querySelectorAll("[data-draft]")) {
    const text = kept.get(field.dataset.draft, "");
    if (field.value !== text) field.value = text;
  }
}
addEventListener("storage", showDrafts);

// Whatever was typed while `sent` was on its way stays.
export function dropSent(draft, sent) {
  const text = kept.get(draft, "");
  if (text.startsWith(sent)) kept.set(draft, text.slice(sent.length).trimStart());
  showDrafts();
}

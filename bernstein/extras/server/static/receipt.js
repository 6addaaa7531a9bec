// A run's signed receipt: to read, to verify and to save.

import { cached, get, request, runPath } from "./api.js";
import { command, empty, facts, h, money, pill, someOf, toast, when } from "./dom.js";
import { taskUrl } from "./places.js";

const receipts = cached(), verified = new Map();
const date = (text) => text && when(Date.parse(text) / 1000);

// As the server sent it, since the signature is of those bytes.
async function save(run) {
  const href = URL.createObjectURL(await (await request(runPath(run, "/receipt"))).blob());
  h("a", { href, download: `${run}.receipt.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function receiptView(page) {
  const { run_id: run, receipt: path, seconds } = page.board;
  if (!path) return () => h("div.card", {}, empty("A receipt is written and signed when the run ends."));
  const { content, public_key } = await receipts(runPath(run, "/receipt"), seconds), key = `${run} ${content.chain.last}`;
  const complain = (error) => toast(error.message, true);
  const verify = () => get(runPath(run, "/verification")).then((it) => verified.set(key, it) && page.redraw(), complain);
  const task = (it) => h("div.verdict", {}, pill(it.status), h("a.grow", { href: taskUrl(run, it.id) }, it.title),
    h("span.quiet", {}, it.proof?.join(", ")), h("code.quiet", {}, it.commit?.slice(0, 8)));
  const approval = (it) => h("div.verdict", {}, pill(it.outcome), h("span.grow", {}, it.action), h("span.quiet", {}, [it.by, it.note].filter(Boolean).join(": ")));
  const check = (it) => h("div.verdict", {}, pill(it.result), h("b", {}, it.name), h("span.grow.quiet", {}, it.detail));
  return () => {
    const found = verified.get(key);
    return h("div.stack", {},
      h("div.card.padded", {},
        h("div.row", {}, h("h2", {}, "Receipt"), h("span.grow", {}, found && pill(found.verified ? "verified" : "invalid")),
          h("button", { onclick: verify }, "Verify"), h("button.primary", { onclick: () => save(run).catch(complain) }, "Save")),
        facts({
          Outcome: [content.state, content.reason].filter(Boolean).join(": "), Started: date(content.started_at), Ended: date(content.ended_at),
          Landed: `on ${content.branch}, from ${content.base.slice(0, 8)}`, Cost: money(content.cost_usd),
          "Journal records": `${content.chain.first} to ${content.chain.last}`, "Signed by the key": h("code", {}, public_key),
          "To check a saved copy": command(`bernstein verify ${run}.receipt.json`),
        })),
      found && h("div.card.list", { "data-key": "checks" }, h("h3", {}, "Checks"), found.checks.map(check)),
      content.tasks.length > 0 && h("div.card.list", { "data-key": "tasks" }, h("h3", {}, "Tasks"), someOf(page, `receipt ${run}`, content.tasks, 100, task)),
      content.approvals.length > 0 && h("div.card.list", { "data-key": "approvals" }, h("h3", {}, "Approvals"), someOf(page, `approvals ${run}`, content.approvals, 100, approval)));
  };
}

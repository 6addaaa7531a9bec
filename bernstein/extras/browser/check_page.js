// Opens one page and judges it. What is asked comes as JSON on standard input, and the result leaves as JSON.

const fs = require("node:fs"), { createRequire } = require("node:module"), path = require("node:path");
const asked = JSON.parse(fs.readFileSync(0, "utf8"));
const LARGEST_SCREENSHOT = 450_000;
const spaced = (text) => text.replace(/\s+/g, " ").trim();
const firstLine = (error) => `${error.message}`.split("\n")[0];

// Some package managers install a shell script where others put a link.
function playwright() {
  const program = fs.realpathSync(asked.playwright);
  const script = fs.readFileSync(program, "utf8").match(/"\$basedir\/([^"]*cli\.js)"/);
  return createRequire(script ? fs.realpathSync(path.resolve(program, "..", script[1])) : program)("playwright-core");
}

async function whatIsMissing(page) {
  const { selector, text } = asked, what = selector ? `\`${selector}\`` : "the page";
  if (!selector && !text) return null;
  const found = page.locator(selector ?? "body").filter({ visible: true });
  const texts = (await found.allInnerTexts()).map(spaced), at = texts.findIndex((it) => it.includes(spaced(text ?? "")));
  if (at >= 0) return found.nth(at).scrollIntoViewIfNeeded({ timeout: 1000 }).then(() => null, () => null);
  if (selector && !texts.length) return `nothing visible matches ${what}`;
  return `${what} does not show ${JSON.stringify(text)}, but ${JSON.stringify(texts.join(" ").slice(0, 200))}`;
}

async function check(browser) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } }), refused = new Set(), problems = [];
  let errors = [];
  // A dev server may load the page again once it has built its packages, and only the last load counts.
  page.on("request", (it) => { if (it.isNavigationRequest() && it.frame() === page.mainFrame()) errors = []; });
  page.on("requestfailed", (it) => it.failure().errorText.includes("SOCKS") && refused.add(new URL(it.url()).host));
  page.on("pageerror", (it) => errors.push(`${it.stack || it}`));
  page.on("console", (it) => {
    const { url } = it.location(), isExcused = url.endsWith("/favicon.ico") || it.text().includes("ERR_SOCKS_");
    if (it.type() === "error" && !isExcused) errors.push(`${it.text()} (${url})`);
  });
  let isSlow = false;
  try {
    const response = await page.goto(asked.url, { timeout: asked.load_timeout * 1000 });
    if (response.status() >= 400) problems.push(`it answered with status ${response.status()}`);
    await page.waitForLoadState("networkidle", { timeout: 3000 }).catch(() => {});
    const deadline = Date.now() + (problems.length ? 0 : asked.timeout * 1000);
    let missing;
    while ((missing = await whatIsMissing(page).catch(firstLine)) && Date.now() < deadline) await page.waitForTimeout(200);
    if (missing) problems.push(missing);
  } catch (error) {
    isSlow = error.name === "TimeoutError";
    problems.push(`it did not load: ${firstLine(error)}`);
  }
  let screenshot;
  for (const quality of [85, 40, 10]) {
    screenshot = await page.screenshot({ type: "jpeg", quality, animations: "disabled", timeout: 10_000 }).catch(() => null);
    if (!screenshot || screenshot.length <= LARGEST_SCREENSHOT) break;
  }
  errors = errors.filter((it) => !asked.ignore_console.some((text) => it.includes(text))).map((it) => it.slice(0, 1000));
  if (errors.length) problems.push(`its console has an error: ${errors[0].split("\n")[0]}`);
  const details = [...errors.slice(0, 20), ...[...refused].slice(0, 20).map((it) => `${it} was refused, since browser.allow_hosts does not list it.`)];
  const outcome = !browser.isConnected() ? "broken" : isSlow ? "no_server" : problems.length ? "failed" : "passed";
  return { outcome, summary: problems.join("; "), details: details.join("\n"), screenshot: screenshot?.toString("base64") };
}

(async () => {
  let result, browser;
  try {
    browser = await playwright().chromium.launch(asked.options);
    result = asked.url ? await check(browser) : { outcome: "passed", summary: "" };
  } catch (error) {
    const fix = "Install Chromium or Chrome, or set browser.executable.";
    result = { outcome: "broken", summary: `The browser could not be used: ${firstLine(error)}. ${fix}`, details: `${error.message}`.slice(0, 3000) };
  }
  fs.writeFileSync(1, JSON.stringify(result));
  await browser?.close();
})();

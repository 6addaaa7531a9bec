// Keeps the page's own files, so that the installed app opens while the server is down and can say so.
// It never keeps an answer of the API, and uses its copies only when the server does not answer.

const home = new URL("./", location).href;

addEventListener("install", () => skipWaiting());
addEventListener("activate", (event) => event.waitUntil(clients.claim()));

// The page names the files that it has loaded, as it may have done before this worker was there.
addEventListener("message", (event) => {
  const files = [home, ...new Set(event.data.filter(isOwnFile))];
  event.waitUntil(caches.open("page").then((cache) => cache.addAll(files)).catch(() => {})); // Offline, the copies stay.
});

addEventListener("fetch", (event) => {
  const url = event.request.url.split("#")[0];
  if (url === home || isOwnFile(url)) event.respondWith(fetch(event.request).catch(async () => (await caches.match(url)) ?? Response.error()));
});

function isOwnFile(url) {
  return url.startsWith(`${home}static/`);
}

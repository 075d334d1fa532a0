// Every page works without this file. It adds live updates, local times and files that open in place.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

async function fragment(url) {
  const response = await fetch(url, { headers: { "Gitgrant-Fragment": "1" } });
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html").body;

function every(milliseconds, work) {
  const run = () => work().catch(() => {}).finally(() => setTimeout(run, milliseconds));
  setTimeout(run, milliseconds);
}

function prepare() {
  const format = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
  for (const time of all("time")) {
    time.textContent = format.format(new Date(time.dateTime));
    time.title = time.dateTime;
  }
  // The gateway says how long is left, so a wrong clock here does not matter.
  for (const left of all("[data-left]")) left.end = Date.now() + left.dataset.left * 1000;
  const open = document.querySelector("[data-open]")?.dataset.open;
  if (open) document.title = document.title.replace(/^(\(\d+\) )?/, open > 0 ? `(${open}) ` : "");
  countDown();
}

function countDown() {
  for (const left of all("[data-left]")) {
    const s = Math.max(Math.round((left.end - Date.now()) / 1000), 0);
    left.textContent = s >= 3600 ? `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min` : `${Math.floor(s / 60)}:${String(s % 60).padStart(2, "0")}`;
  }
}

prepare();
setInterval(countDown, 1000);

const live = document.querySelector("[data-live]");
if (live) {
  let shown;
  every(1500, async () => {
    const html = await fragment(location.pathname);
    const content = html.replace(/data-left=.*?</g, "");
    if (content === shown) return;
    const focused = document.activeElement.getAttribute("href");
    shown = content;
    live.replaceChildren(...parse(html).childNodes);
    all("a", live).find((link) => link.getAttribute("href") === focused)?.focus();
    prepare();
  });
}

const watched = document.querySelector("[data-watch]");
if (watched) {
  every(2000, async () => {
    const stamp = await fragment(watched.dataset.watch);
    const typing = document.getElementById("comment")?.value && stamp.startsWith("open");
    if (stamp !== watched.dataset.stamp && !typing) location.reload();
  });
}

document.addEventListener("toggle", async ({ target }) => {
  if (!target.open || !target.dataset.src) return;
  const diff = parse(await fragment(target.dataset.src)).querySelector(".diff");
  delete target.dataset.src;
  target.lastElementChild.replaceWith(diff);
}, true);

document.addEventListener("input", ({ target }) => {
  if (!target.matches(".filter")) return;
  for (const path of all(".path", target.closest(".ref"))) {
    path.closest("details").hidden = !path.textContent.toLowerCase().includes(target.value.toLowerCase());
  }
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A sign-in link keeps its secret after the #. The person still presses the button, so a link preview uses nothing up.
function takeLink() {
  const link = document.getElementById("link");
  if (!link || location.hash.length < 2) return;
  link.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  document.getElementById("use-link").focus();
}
takeLink();
addEventListener("hashchange", takeLink);

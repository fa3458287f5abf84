// Pages come whole from the server. This fetches one again, and swaps in the regions that changed.
//   [data-region]    a part that may be swapped, by its id
//   [data-refresh]   seconds between such fetches, while this element is on the page
//   form[data-swap]  is sent without leaving the page, and may name a region to dim meanwhile

const served = new WeakMap();
const offline = document.getElementById("offline");
let turn = 0; // counts what the person asked for, so that an older answer never replaces a newer one
let sending = 0;
let search = null;

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

for (const region of all("[data-region]")) served.set(region, region.outerHTML);

/** Where the session has ended, it goes to the sign-in page instead. */
async function pageAt(url, options) {
  try {
    const response = await fetch(url, options);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    offline.hidden = Boolean(page.querySelector("[data-region]"));
    if (new URL(response.url).pathname !== "/sign-in") return page;
    location.assign(location.href.split("#")[0]);
  } catch (error) {
    if (error.name !== "AbortError") offline.hidden = false;
  }
  return null;
}

function swap(page, unasked = false) {
  for (const fresh of all("[data-region]", page)) {
    const old = document.getElementById(fresh.id);
    if (!old || served.get(old) === fresh.outerHTML || (unasked && inUse(old))) continue;
    served.set(fresh, fresh.outerHTML);
    const known = new Set(all("tr[id]", old).map((row) => row.id));
    const focused = old.contains(document.activeElement) && document.activeElement.id;
    old.replaceWith(fresh);
    for (const row of all("tr[id]", fresh)) row.classList.toggle("fresh", unasked && !known.has(row.id));
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
  document.dispatchEvent(new Event("swapped"));
}

/** Nothing may move under a person who is about to choose or copy it, nor a message vanish before it is read. */
function inUse(region) {
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(region, true)) return true;
  return region.id === "notices" || region.matches(":has(td :is(a, button):hover, :active, :focus-visible:not([id]))");
}

async function refresh() {
  const live = document.querySelector("[data-refresh]");
  if (live && !document.hidden && !sending && !document.querySelector("[data-paused]")) {
    const asked = turn;
    const page = await pageAt(live.dataset.from ?? location.href, { headers: { "X-Refresh": "1" } });
    if (page && asked === turn) swap(page, true);
  }
  setTimeout(refresh, 1000 * (live?.dataset.refresh ?? 0.3));
}

/** Makes a request for the person, showing `control` as busy and dimming `region` until its page is swapped in. */
export async function exchange(url, options, control, region) {
  const asked = ++turn;
  sending++;
  control?.classList.add("busy");
  region?.setAttribute("aria-busy", "true");
  const page = await pageAt(url, options);
  control?.classList.remove("busy");
  region?.removeAttribute("aria-busy");
  sending--;
  if (!page || asked !== turn) return;
  swap(page);
  document.querySelector("#notices .notice")?.scrollIntoView({ block: "nearest" });
}

function send(form, submitter) {
  const fields = new FormData(form, submitter);
  let url = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  let options = { method: "POST", body: fields };
  if (form.method === "get") {
    url += `?${new URLSearchParams([...fields].filter(([, value]) => value))}`;
    history.replaceState(null, "", url);
    search?.abort();
    search = new AbortController();
    options = { signal: search.signal };
  }
  if ("once" in form.dataset) for (const input of all("[type=file]", form)) input.value = "";
  const region = document.getElementById(submitter?.dataset.swap ?? form.dataset.swap);
  exchange(url, options, submitter ?? form.querySelector(".drop"), region);
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (submitter?.matches(".busy")) {
    event.preventDefault();
  } else if ("swap" in form.dataset) {
    event.preventDefault();
    send(form, submitter);
  } else {
    submitter?.classList.add("busy");
  }
});

addEventListener("pageshow", () => all(".busy").forEach((button) => button.classList.remove("busy")));
refresh();

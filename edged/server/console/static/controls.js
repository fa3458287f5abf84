// The small behaviours of fields, buttons and drop zones.

import { all } from "./console.js";

const TYPING_MILLISECONDS = 250;
let typing;

document.addEventListener("input", ({ target }) => {
  if (!target.matches("[data-eager] [type=search]")) return;
  clearTimeout(typing);
  typing = setTimeout(() => target.form.requestSubmit(), TYPING_MILLISECONDS);
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-remember]")) localStorage.setItem(target.name, target.value);
  if (!target.matches("[data-eager] :is(select, [type=file], details input)")) return;
  if (all("[type=file]", target.form).every((input) => input.files.length)) target.form.requestSubmit();
});

// A file dropped beside the drop zone would otherwise replace the page, and all that was typed in it.
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const input = document.querySelector(".drop input");
    input?.parentElement.classList.toggle("over", kind === "dragover");
    if (kind !== "drop" || !input || input.webkitdirectory) return;
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  });
}

const CLICKS = {
  "[data-back]": () => history.back(),
  "[data-pause]": (button) => {
    const paused = button.toggleAttribute("data-paused");
    const light = document.getElementById(button.dataset.pause);
    button.textContent = paused ? "Resume" : "Pause";
    light.textContent = paused ? "Paused" : "Live";
    light.className = `live ${paused ? "plain" : "good"}`;
  },
  "[data-copy]": async (button) => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = "Copied";
  },
  "[data-another] button": ({ parentElement: place }) => {
    const row = place.previousElementSibling.cloneNode(true);
    all("input", row).forEach((input, place) => Object.assign(input, { value: "", placeholder: place ? "Value" : "Label" }));
    place.before(row);
    row.querySelector("input").focus();
  },
  "[data-choose] [data-finger]": (pad) => {
    const form = pad.closest("form");
    form.elements.finger.value = pad.dataset.finger;
    form.requestSubmit();
  },
  ".candidate": (chosen) => {
    for (const each of all(".candidate")) each.ariaPressed = each === chosen;
  },
};

document.addEventListener("click", ({ target }) => {
  for (const [selector, act] of Object.entries(CLICKS)) {
    if (target.closest(selector)) act(target.closest(selector));
  }
});

document.addEventListener("keydown", (event) => {
  const box = document.querySelector("[type=search]");
  if (event.key !== "/" || !box || event.target.matches("input, select")) return;
  event.preventDefault();
  box.select();
});

/** A desk has one scanner beside it, so the last one chosen is chosen again. */
function recall() {
  for (const select of all("select[data-remember]").filter((each) => !each.value)) {
    select.value = localStorage.getItem(select.name);
    if (select.selectedIndex < 0) select.value = "";
  }
}

document.addEventListener("swapped", recall);
recall();

// Leaving the page gives a borrowed scanner back to its door.
addEventListener("pagehide", () => {
  for (const form of all("form[data-leaving]")) fetch(form.action, { method: "POST", keepalive: true });
});

document.querySelector("form[data-at-once]")?.requestSubmit();

// Sends a folder: its list of files first, and then each batch that the server asks for.

import { exchange } from "./console.js";

// Text first, then workbooks. "~$" starts the lock file of a workbook that is open.
const SHEETS = [/^[^./][^/]*\.[ct]sv$/i, /^(?!~\$)[^./][^/]*\.(xls[xm]?|ods)$/i];
const form = document.getElementById("upload");
let files = new Map(); // by path within the folder
let running = false;

async function choose(chosen) {
  if (running || !chosen.length) return;
  const tops = new Set(chosen.map(([path]) => (path.includes("/") ? path.split("/")[0] : "")));
  const wrapped = tops.size === 1 && !tops.has("");
  files = new Map(chosen.map(([path, file]) => [wrapped ? path.slice(path.indexOf("/") + 1) : path, file]));
  const manifests = SHEETS.flatMap((kind) => [...files.keys()].filter((path) => kind.test(path)).sort());
  form.elements.source.replaceChildren(...manifests.map((path) => new Option(path, path)), new Option("Folder and file names", ""));
  form.elements.source.parentElement.hidden = !manifests.length;
  await plan();
}

async function plan() {
  const body = new FormData();
  const source = form.elements.source.value;
  const sizes = Object.fromEntries([...files].map(([path, file]) => [path, file.size]));
  body.append("listing", new Blob([JSON.stringify(sizes)]), "listing");
  body.append("source", source);
  if (source) body.append("manifest", files.get(source), "manifest");
  await exchange("/upload", { method: "POST", body }, form.querySelector(".drop"));
  document.getElementById("plan")?.scrollIntoView({ block: "nearest" });
}

async function run() {
  const options = [...new FormData(form)];
  running = form.inert = true;
  while (running && document.getElementById("start")) {
    const { upload, batch, files: wanted } = document.getElementById("plan").dataset;
    document.getElementById("start").textContent = "Stop";
    const body = new FormData();
    for (const [name, value] of [...options, ["upload", upload], ["batch", batch]]) body.append(name, value);
    for (const path of JSON.parse(wanted)) body.append("files", files.get(path), "print");
    await exchange("/upload/batch", { method: "POST", body });
    if (document.getElementById("plan").dataset.batch === batch) break;
  }
  running = form.inert = false;
  document.getElementById("start")?.replaceChildren("Carry on");
}

async function* within(entry) {
  if (entry.isFile) return yield [entry.fullPath.slice(1), await new Promise(entry.file.bind(entry))];
  const reader = entry.createReader();
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) {
    for (const each of some) yield* within(each);
  }
}

if (form) {
  form.addEventListener("change", ({ target }) => {
    if (target.name === "source") plan();
    if (target.type !== "file") return;
    choose([...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
    target.value = "";
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener("click", (event) => {
    if (event.target.id !== "start" || (form.inert && !running)) return;
    if (running) running = false;
    else if (form.reportValidity()) run();
  });
  document.addEventListener("drop", async ({ dataTransfer }) => {
    const chosen = [];
    for (const entry of [...dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean)) {
      for await (const each of within(entry)) chosen.push(each);
    }
    choose(chosen);
  });
  addEventListener("beforeunload", (event) => running && event.preventDefault());
}

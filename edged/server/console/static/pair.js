// Zooms and pans both pictures of a pair as one, and lights a minutia's partner.

import { all } from "./console.js";

const MOST_ZOOM = 8;
const STEP = 1.6;
const prepared = new WeakSet();
const within = (value, least, most) => Math.min(Math.max(value, least), most);

function prepare(pair) {
  const sides = pair.querySelector(".sides");
  const pictures = all("svg", sides);
  const [left, top, width, height] = pictures[0].getAttribute("viewBox").split(" ").map(Number);
  const view = { zoom: 1, x: left, y: top };
  const fingers = new Map();

  function show() {
    view.x = within(view.x, left, left + width - width / view.zoom);
    view.y = within(view.y, top, top + height - height / view.zoom);
    for (const picture of pictures) {
      picture.setAttribute("viewBox", `${view.x} ${view.y} ${width / view.zoom} ${height / view.zoom}`);
    }
    pair.style.setProperty("--mark", view.zoom ** -0.75);
    pair.classList.toggle("zoomed", view.zoom > 1);
  }

  function zoom(factor, about = { x: view.x + width / view.zoom / 2, y: view.y + height / view.zoom / 2 }) {
    const next = within(view.zoom * factor, 1, MOST_ZOOM);
    view.x = about.x - ((about.x - view.x) * view.zoom) / next;
    view.y = about.y - ((about.y - view.y) * view.zoom) / next;
    view.zoom = next;
    show();
  }

  function pan(across, down) {
    view.x += across;
    view.y += down;
    show();
  }

  for (const picture of pictures) {
    const place = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    const apart = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
    let travelled = 0;
    picture.onwheel = (event) => {
      if (view.zoom === 1 && !event.ctrlKey) return; // the page scrolls until the person has zoomed in
      event.preventDefault();
      zoom(Math.exp(-event.deltaY / 300), place(event));
    };
    picture.onpointerdown = (event) => {
      travelled = 0;
      fingers.set(event.pointerId, event);
      picture.setPointerCapture(event.pointerId);
    };
    picture.onpointermove = (event) => {
      const before = fingers.get(event.pointerId);
      if (!before) return;
      const other = [...fingers.values()].find((finger) => finger !== before);
      fingers.set(event.pointerId, event);
      travelled += apart(event, before);
      if (other) zoom(apart(event, other) / (apart(before, other) || 1), place(other));
      else pan(place(before).x - place(event).x, place(before).y - place(event).y);
    };
    picture.onpointerup = picture.onpointercancel = (event) => fingers.delete(event.pointerId);
    picture.onclick = (event) => travelled < 5 && zoom(2, place(event));
  }

  sides.onpointerover = sides.onpointerleave = ({ target }) => {
    const number = target.closest("[data-pair]")?.dataset.pair;
    for (const mark of all("[data-pair]", sides)) mark.classList.toggle("lit", mark.dataset.pair === number);
  };
  sides.onkeydown = (event) => {
    const stride = width / view.zoom / 6;
    const act = {
      "+": () => zoom(STEP),
      "=": () => zoom(STEP),
      "-": () => zoom(1 / STEP),
      0: () => zoom(0),
      ArrowLeft: () => pan(-stride, 0),
      ArrowRight: () => pan(stride, 0),
      ArrowUp: () => pan(0, -stride),
      ArrowDown: () => pan(0, stride),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    act();
  };
  for (const button of all("[data-zoom]", pair)) button.onclick = () => zoom(Number(button.dataset.zoom));
}

function prepareAll() {
  for (const pair of all(".pair").filter((each) => !prepared.has(each))) {
    prepared.add(pair);
    prepare(pair);
  }
}

document.addEventListener("swapped", prepareAll);
prepareAll();

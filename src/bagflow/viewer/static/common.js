// What the other scripts share. They are not modules, which a page that is opened from disk may not load.
"use strict";

const $ = (id) => document.getElementById(id);

// Make an element. Strings among the children become text, so an id can never become markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function setOptions(select, titles, values = titles.map((_, number) => number)) {
  const before = select.value;
  select.replaceChildren(...titles.map((title, number) => new Option(title, values[number])));
  if (values.some((value) => String(value) === before)) select.value = before;
}

// Load a data file, which is a script that hands its data to its own element. Gives null if there is none.
function load(src) {
  return new Promise((resolve) => {
    const script = element("script", { src });
    script.onload = script.onerror = () => {
      script.remove();
      resolve(script.data ?? null);
    };
    document.head.append(script);
  });
}

function loadImage(src) {
  const image = element("img", { src });
  return new Promise((resolve) => {
    image.onload = () => resolve(image);
    image.onerror = () => resolve(null);
  });
}

function unpack(base64, Kind) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Kind(bytes.buffer);
}

const thousands = (number) => Math.round(number).toLocaleString("en");
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function colourOf(layer, score) {
  const at = 3 * Math.round(255 * score);
  return `rgb(${layer.colours.slice(at, at + 3).join(" ")})`;
}

// How much a score stands out, from 0 to 1.
const strengthOf = (layer, score) => (layer.low === null ? score : 2 * Math.abs(score - 0.5));

function toast(text, seconds = 5) {
  Object.assign($("toast"), { textContent: text, hidden: false });
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => ($("toast").hidden = true), 1000 * seconds);
}

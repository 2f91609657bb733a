// The panel beside the picture, and the gallery.
"use strict";

function showCase(entry, about, siblings, onpick) {
  const heading = element("h2", {}, entry.name);
  if ($("blinded").checked) return $("case").replaceChildren(heading);
  const paragraph = (className, ...parts) => parts[0] && element("p", { className }, ...parts);
  const facts = [["Outcome", entry.outcome], ...(entry.answers ?? [])].filter(([, text]) => text);
  const others = siblings.map((other, number) => {
    const button = element("button", { title: other.name, onclick: () => onpick(other) }, String(number + 1));
    button.setAttribute("aria-pressed", other === entry);
    return button;
  });
  const origin = [`${$("model").selectedOptions[0].text}, ${entry.origin}`];
  if (entry.together > 1) origin.push(`from ${entry.together} ${about.nouns.samples} together`);
  const scores = about.scoredBy === $("model").selectedOptions[0].text ? "" :
    about.scoredBy ? ` The layers are those of ${about.scoredBy}.` : ` It scores no ${about.nouns.tiles}.`;
  $("case").replaceChildren(...[
    heading,
    paragraph("quiet", entry.patient && `Patient ${entry.patient}`, ...(others.length > 1 ? others : [])),
    ...(entry.warnings ?? []).map((warning) => paragraph("notice", warning)),
    paragraph(remarkClass(entry), entry.remark),
    element("dl", {}, ...facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)])),
    paragraph("quiet", entry.origin && `${origin.join(", ")}.${scores}`),
  ].filter(Boolean));
}

function showVerdicts(verdicts, review, onpick) {
  $("verdicts").replaceChildren(...verdicts.map((verdict, number) => {
    const button = element("button", { title: `Key ${number + 1}`, onclick: () => onpick(verdict === review.verdict ? "" : verdict) }, verdict);
    button.setAttribute("aria-pressed", verdict === review.verdict);
    return button;
  }));
}

// Groups of tiles under their titles. A tile without pixels shows just its score.
function tileGroups(groups, about, scanOf, captionOf, onpick) {
  return groups.flatMap(({ title, tiles }) => [
    element("h3", {}, title),
    tiles.length ? "" : element("p", { className: "quiet" }, "None."),
    element("div", { className: "tiles" }, ...tiles.map((tile) => {
      const layer = about.layers[tile.layer], score = tile.score.toFixed(2), caption = captionOf(tile);
      const src = `scans/${scanOf(tile)}/tiles/${tile.at.join("_")}.jpg`;
      const picture = about.hasPixels && element("img", { loading: "lazy", src, alt: "", onerror: () => picture.remove() });
      const button = element("button", { title: [`${layer.title}: ${score}`, ...caption].join("\n") },
        picture, ...[score, ...caption].map((text) => element("span", {}, text)));
      button.onclick = () => onpick(tile, button);
      button.style.borderColor = colourOf(layer, tile.score);
      return button;
    })),
  ]);
}

// Offer only the layers that this scan has.
function showTools(scan, tiles) {
  document.querySelector(".scored").hidden = !tiles;
  $("representatives").parentNode.hidden = !tiles?.representative;
  for (const name of ["tissue", "pen", "annotation"]) $(name).parentNode.hidden = !scan?.outlines?.[name]?.length;
}

function showProblem(...texts) {
  $("problem").textContent = texts.filter(Boolean).join(" ");
  $("problem").hidden = !$("problem").textContent;
}

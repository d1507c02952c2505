// A figure shows a picture with its boxes and arrows, and can highlight parts of it.

import { el, fill, styled, svg } from "../base/dom.js";
import { arrowBetween, freePlace } from "./geometry.js";

const COLOURS = ["#5eead4", "#fcd34d", "#f9a8d4", "#93c5fd", "#bef264", "#fdba74", "#c4b5fd", "#fca5a5"];
/** Too many marks would hide the picture, so their number follows its size. Others appear when pointed at. */
const PIXELS_PER_BOX = 75;
const MOST_LIT_BOXES = 3;
let figures = 0;

export const colourOf = (index) => COLOURS[index % COLOURS.length];

export class Figure {
  #id = `figure-${figures++}`;
  #picture = el("div");
  #marks = el("div", { class: "marks", "aria-hidden": "true" });
  #scene = { objects: [], relations: [] };
  #lit = null;
  #size;

  /** `width` and `height` are the original's, in whose pixels boxes are given. */
  constructor(image, { width, height }) {
    this.#size = [width, height];
    this.element = el(
      "div",
      { class: "figure", role: "img", "aria-label": "The photo" },
      this.#picture,
      this.#marks,
    );
    styled(this.element, { ratio: width / height });
    this.setImage(image);
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  setImage(image) {
    fill(this.#picture, image);
  }

  setScene(scene) {
    this.#scene = scene;
    this.element.setAttribute("aria-label", scene.caption || "The photo");
    this.light(null);
  }

  /** Takes null, or `{weights, rest, relation}`: a weight for each object, the picture's weight, and an arrow. */
  light(lit) {
    this.#lit = lit;
    this.element.classList.toggle("lit", Boolean(lit));
    this.#draw();
  }

  #draw() {
    const bounds = [this.element.clientWidth, this.element.clientHeight];
    const { objects, relations } = this.#scene;
    const boxes = objects.map(({ box }) =>
      box.map((side, at) => (side * bounds[at % 2]) / this.#size[at % 2]),
    );
    const { weights = objects.map(() => 1), rest = 0, relation } = this.#lit ?? {};
    const most = Math.max(rest, ...weights) || 1;
    const strengths = weights.map((weight) => weight / most);
    const room = this.#lit ? MOST_LIT_BOXES : Math.ceil(Math.sqrt(bounds[0] * bounds[1]) / PIXELS_PER_BOX);
    const marked = [...objects.keys()]
      .filter((index) => strengths[index] > 0.1)
      .sort((a, b) => strengths[b] - strengths[a])
      .slice(0, room);
    const between = relations.filter(
      ({ subject, object }) => marked.includes(subject) && marked.includes(object),
    );
    const arrows = (this.#lit ? [relation].filter(Boolean) : between.slice(0, room / 2)).map((one) => ({
      text: one.predicate,
      ...arrowBetween(boxes[one.subject], boxes[one.object]),
    }));

    const drawing = svg(
      "svg",
      {},
      this.#lit && this.#shade(boxes, strengths, rest / most),
      marked.map((index) => rectangle(boxes[index], { class: "box", stroke: colourOf(index) })),
      this.#arrowhead(),
      arrows.map(({ path }) =>
        svg("path", { class: "arrow", d: path, "marker-end": `url(#${this.#id}-head)` }),
      ),
    );
    fill(this.#marks, drawing);

    const taken = [];
    const label = (element, cornerFor) => {
      this.#marks.append(element);
      const size = [element.offsetWidth, element.offsetHeight];
      const place = freePlace(cornerFor(size), size, bounds, taken);
      taken.push(place);
      styled(element, { x: `${place[0]}px`, y: `${place[1]}px` });
    };
    for (const { text, middle } of arrows) {
      label(el("span", { class: "predicate" }, text), (size) =>
        middle.map((at, axis) => at - size[axis] / 2),
      );
    }
    for (const index of marked) {
      const tag = styled(el("span", { class: "tag" }, objects[index].label), { colour: colourOf(index) });
      label(tag, (size) => [boxes[index][0] - 1, boxes[index][1] - size[1]]);
    }
  }

  /** Darkens the picture, and brightens each box in proportion to its weight. */
  #shade(boxes, strengths, rest) {
    const whole = { width: "100%", height: "100%" };
    const holes = boxes.map((box, index) => rectangle(box, { opacity: strengths[index] }));
    const mask = svg("mask", { id: `${this.#id}-mask` }, svg("rect", { ...whole, fill: "white" }), holes);
    return [
      mask,
      svg("rect", { ...whole, class: "shade", opacity: 0.72 - 0.5 * rest, mask: `url(#${mask.id})` }),
    ];
  }

  #arrowhead() {
    const shape = {
      viewBox: "0 0 10 10",
      refX: 6,
      refY: 5,
      markerWidth: 5.5,
      markerHeight: 5.5,
      orient: "auto",
    };
    return svg(
      "marker",
      { id: `${this.#id}-head`, ...shape },
      svg("path", { d: "M0 0L10 5L0 10L2 5z", fill: "white" }),
    );
  }
}

const rectangle = ([x, y, x2, y2], attributes) =>
  svg("rect", { x, y, width: x2 - x, height: y2 - y, rx: 3, ...attributes });

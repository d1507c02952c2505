// Arrows and labels are placed here. Boxes are [x1, y1, x2, y2], and points are [x, y].

const SHORTEST_ARROW = 90;
const BEND = 0.22;

const centre = ([x1, y1, x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];
const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** Returns the SVG path and the middle of a curve between two boxes. Opposite arrows bend apart. */
export function arrowBetween(from, to) {
  let [start, end] = [centre(from), centre(to)];
  if (distance(start, end) < SHORTEST_ARROW) {
    if (area(from) > area(to)) start = awayFrom(end, from);
    else end = awayFrom(start, to);
  }
  const [dx, dy] = [end[0] - start[0], end[1] - start[1]];
  const bent = (amount) => [start[0] + dx / 2 + dy * amount, start[1] + dy / 2 - dx * amount];
  return { path: `M${start} Q${bent(BEND)} ${end}`, middle: bent(BEND / 2) };
}

/** Returns a point of the box that is far from `point`, for boxes whose centres nearly meet. */
function awayFrom(point, box) {
  const [x, y] = centre(box);
  const [dx, dy] = [(box[2] - box[0]) * 0.35, (box[3] - box[1]) * 0.35];
  return [x + (x < point[0] ? -dx : dx), y + (y < point[1] ? -dy : dy)];
}

const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

/** Returns a label's box, within `bounds` and as near to `corner` as the `taken` boxes allow. */
export function freePlace(corner, [width, height], bounds, taken) {
  const places = [0, 1, -1, 2, -2].map((lines) => {
    const x = clamp(corner[0], 0, bounds[0] - width);
    const y = clamp(corner[1] + lines * (height + 1), 0, bounds[1] - height);
    return [x, y, x + width, y + height];
  });
  return places.find((place) => !taken.some((other) => overlap(place, other))) ?? places[0];
}

// Outlines as lists of [x, y] points, in a photograph's own pixels. Angles are clockwise from twelve o'clock, in radians.

const CIRCLE_POINTS = 72;
// A pull leaves a point at least this share of its distance from the centre.
const LEAST_RADIUS = 0.15;

export const centreOf = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
export const extentOf = (points, axis) => Math.max(...points.map((p) => p[axis])) - Math.min(...points.map((p) => p[axis]));
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const angleOf = (point, centre) => Math.atan2(point[0] - centre[0], centre[1] - point[1]);
export const scaled = (point, centre, by) => point.map((value, axis) => centre[axis] + (value - centre[axis]) * by);
export const moved = (points, [across, down]) => points.map(([x, y]) => [x + across, y + down]);
const angleBetween = (a, b) => Math.abs(Math.atan2(Math.sin(a - b), Math.cos(a - b)));

export function circle([x, y], radius) {
  const angles = Array.from({ length: CIRCLE_POINTS }, (_, index) => (2 * Math.PI * index) / CIRCLE_POINTS);
  return angles.map((angle) => [x + radius * Math.sin(angle), y - radius * Math.cos(angle)]);
}

/**
 * Pulls an outline outwards at an angle. The pull fades to each side like a bell curve, whose deviation is `reach`.
 * Each point moves only along its own radius, so the outline can never cross itself.
 */
export function pulled(points, angle, outwards, reach) {
  const centre = centreOf(points);
  return points.map((point) => {
    const weight = Math.exp(-((angleBetween(angleOf(point, centre), angle) / reach) ** 2) / 2);
    return scaled(point, centre, Math.max(1 + (outwards * weight) / distance(point, centre), LEAST_RADIUS));
  });
}

/** Finds the point of an outline that lies nearest to an angle. */
export function pointAt(points, angle) {
  const centre = centreOf(points);
  const error = (point) => angleBetween(angleOf(point, centre), angle);
  return points.reduce((best, point) => (error(point) < error(best) ? point : best));
}

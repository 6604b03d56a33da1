// Superposes two models of one target on their Cα atoms. Points are [x, y, z].

const REFIT_COUNT = 5;
const CORE_CUTOFF = 2; // Å. The core holds the pairs within this distance, and at least half of all pairs.
const SQUARING_COUNT = 30;

// A model has `ca`, and `paired`: each residue's row in the target's first model, or -1.
// Returns the RMSD over all pairs, and a `transform` fitted to the core, so that hinges stay visible.
export function superpose(moving, fixed) {
  const fixedPositions = new Map(fixed.paired.map((referenceRow, row) => [referenceRow, fixed.ca[row]]));
  const pairs = moving.paired.flatMap((referenceRow, row) =>
    referenceRow >= 0 && fixedPositions.has(referenceRow) ? [[moving.ca[row], fixedPositions.get(referenceRow)]] : [],
  );
  if (pairs.length < 3) return null;
  const computeDistances = (transform) => pairs.map(([from, to]) => distance(transform(from), to));
  let transform = fitLeastSquares(pairs);
  const rmsd = Math.sqrt(computeDistances(transform).reduce((sum, value) => sum + value ** 2, 0) / pairs.length);
  for (let refit = 0; refit < REFIT_COUNT; refit++) {
    const distances = computeDistances(transform);
    const limit = Math.max(CORE_CUTOFF, Float64Array.from(distances).sort()[Math.max(2, distances.length >> 1)]);
    transform = fitLeastSquares(pairs.filter((_, index) => distances[index] <= limit));
  }
  return { transform, rmsd, pairs: pairs.length };
}

export const distance = (a, b) => Math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2);

const AXES = [0, 1, 2];
const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);

// Horn 1987: the best rotation's quaternion is the leading eigenvector of a 4 × 4 matrix.
function fitLeastSquares(pairs) {
  const sum = (term) => pairs.reduce((total, pair) => total + term(pair), 0);
  const [from, to] = [0, 1].map((side) => AXES.map((a) => sum((pair) => pair[side][a]) / pairs.length));
  const [[xx, xy, xz], [yx, yy, yz], [zx, zy, zz]] = AXES.map((a) =>
    AXES.map((b) => sum(([p, q]) => (p[a] - from[a]) * (q[b] - to[b]))),
  );
  const [w, x, y, z] = findLeadingEigenvector([
    [xx + yy + zz, yz - zy, zx - xz, xy - yx],
    [yz - zy, xx - yy - zz, xy + yx, zx + xz],
    [zx - xz, xy + yx, yy - xx - zz, yz + zy],
    [xy - yx, zx + xz, yz + zy, zz - xx - yy],
  ]);
  const rotation = [
    [w * w + x * x - y * y - z * z, 2 * (x * y - w * z), 2 * (x * z + w * y)],
    [2 * (x * y + w * z), w * w - x * x + y * y - z * z, 2 * (y * z - w * x)],
    [2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z],
  ];
  const shift = AXES.map((a) => to[a] - dot(rotation[a], from));
  return (point) => AXES.map((a) => dot(rotation[a], point) + shift[a]);
}

// Power iteration on a symmetric matrix: shift all eigenvalues positive, then square repeatedly.
function findLeadingEigenvector(matrix) {
  const norm = (rows) => Math.hypot(...rows.flat());
  const shift = norm(matrix);
  let rows = matrix.map((row, i) => row.map((value, j) => value + (i === j ? shift : 0)));
  for (let squaring = 0; squaring < SQUARING_COUNT; squaring++) {
    const scale = norm(rows) ** 2;
    rows = rows.map((row, _, all) => all.map((other) => dot(row, other) / scale));
  }
  const longest = rows.reduce((a, b) => (norm(a) > norm(b) ? a : b));
  return longest.map((value) => value / norm(longest));
}

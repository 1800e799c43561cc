// Choices that a seed repeats.
export function generator(seed) {
  const below = (n) => Math.floor(((seed = (seed * 48271) % 2147483647) / 2147483647) * n);
  const one = (list) => list[below(list.length)];
  return { below, one, some: (list, odds) => list.filter(() => below(odds) === 0) };
}

/** By code unit, as the API server sorts, and the same in every locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

export function sortBy<T>(items: Iterable<T>, key: (item: T) => string): T[] {
  return Array.from(items, (item) => ({ item, key: key(item) }))
    .sort((a, b) => compareText(a.key, b.key))
    .map(({ item }) => item);
}

export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, [T, ...T[]]> {
  const groups = new Map<Key, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function unique<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

export function uniqueBy<T>(items: Iterable<T>, keyOf: (item: T) => string): T[] {
  return Array.from(groupBy(items, keyOf).values(), ([first]) => first);
}

export function isDefined<T>(value: T | undefined): value is T {
  return value !== undefined;
}

/** Runs `work` on every item at once, and joins the results in the items' order. */
export async function collect<T, Result>(items: Iterable<T>, work: (item: T) => Promise<Result[]>): Promise<Result[]> {
  return (await Promise.all(Array.from(items, (item) => work(item)))).flat();
}

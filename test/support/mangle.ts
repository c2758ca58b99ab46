import fc from 'fast-check';
import type { Path } from '../../src/model/json.ts';

function pathsIn(value: unknown, path: Path): Path[] {
  const children = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return [path, ...children.flatMap(([key, child]) => pathsIn(child, [...path, key]))];
}

/** Copies of the objects in which a few values under `spec` or `status` have become something else. */
export function mangled(objects: object[], isTarget: (object) => boolean): fc.Arbitrary<object[]> {
  const paths = objects.flatMap((object, index) =>
    isTarget(object) ? ['spec', 'status'].flatMap((key) => pathsIn(object[key], [index, key])) : [],
  );
  const junk = fc.constantFrom<unknown>(null, undefined, 0, '', '(', true, [], [null], {}, [{}]);
  return fc.array(fc.tuple(fc.constantFrom(...paths), junk), { minLength: 1, maxLength: 3 }).map((edits) => {
    const copy = structuredClone(objects);
    for (const [path, value] of edits) {
      const parent = path.slice(0, -1).reduce((node, key) => node?.[key], copy as unknown);
      if (typeof parent === 'object' && parent !== null) parent[path[path.length - 1]] = structuredClone(value);
    }
    return copy;
  });
}

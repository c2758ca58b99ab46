// What a strategic merge with Kyverno's anchors would change in an object, of which any part may be unknown.
import { isRecord, type JsonRecord, type Path } from '../../../model/json.ts';
import { isRedacted } from '../../../model/redaction.ts';
import { wildcardMatch } from '../../../model/wildcard.ts';
import { allOf, anyOf, type Truth } from '../policy/truth.ts';
import { isAbsent, member, memberAsSaved, sameValue, UNKNOWN } from '../policy/values.ts';
import { isStored } from './stored.ts';
import { provided, type Write, writeUnless } from './writes.ts';

/** A failed `(key)` skips the list element that it is in, and a failed `<(key)` the whole patch. */
type Outcome = { writes: Write[]; local: Truth; global: Truth };

const ANCHOR = /^([+<=X^]?)\((.+)\)$/;

/** Lists that are not here are replaced whole. */
const MERGE_KEYS = new Map([
  ...[
    'containers',
    'initContainers',
    'ephemeralContainers',
    'env',
    'volumes',
    'imagePullSecrets',
    'schedulingGates',
    'resourceClaims',
  ].map((list): [string, string] => [list, 'name']),
  ['volumeMounts', 'mountPath'],
  ['volumeDevices', 'devicePath'],
  ['ports', 'containerPort'],
  ['hostAliases', 'ip'],
  ['topologySpreadConstraints', 'topologyKey'],
]);

// The API server puts these back on every update.
const DEFAULT_TOLERATIONS = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];

function plain(writes: Write[]): Outcome {
  return { writes, local: true, global: true };
}

function together(outcomes: Outcome[]): Outcome {
  return {
    writes: outcomes.flatMap(({ writes }) => writes),
    local: allOf(outcomes.map(({ local }) => local)),
    global: allOf(outcomes.map(({ global }) => global)),
  };
}

function hasAnchor(pattern: unknown, prefixes: string[]): boolean {
  if (typeof pattern !== 'object' || pattern === null) return false;
  return Object.entries(pattern).some(
    ([key, value]) => prefixes.includes(ANCHOR.exec(key)?.[1] ?? 'none') || hasAnchor(value, prefixes),
  );
}

function textFits(pattern: string, stored: unknown): Truth {
  const alternatives = pattern.split('|').map((part) => part.trim());
  // Comparisons and conjunctions are beyond us.
  if (alternatives.some((part) => /^[<>]|&/.test(part))) return undefined;
  return alternatives.some((part) => wildcardMatch(part.replace(/^!/, ''), String(stored)) !== part.startsWith('!'));
}

/** The value of a condition, which is a validation pattern. */
function fits(pattern: unknown, stored: unknown): Truth {
  if ([pattern, stored].some((value) => value === UNKNOWN || isRedacted(value))) return undefined;
  if (isAbsent(stored)) return false;
  if (typeof pattern === 'string') return textFits(pattern, stored);
  if (!isRecord(pattern)) return Array.isArray(pattern) ? undefined : sameValue(pattern, stored);
  return allOf(
    Object.entries(pattern).map(([key, value]) => (ANCHOR.test(key) ? undefined : fits(value, member(stored, key)))),
  );
}

function addition(value: unknown, stored: unknown, path: Path): Write[] {
  if (stored !== UNKNOWN && !isAbsent(stored)) return [];
  const how = Array.isArray(value) ? 'append' : 'set';
  return writeUnless(value === UNKNOWN && stored !== UNKNOWN ? false : isStored(value, stored, path), path, how);
}

function mergeField(key: string, value: unknown, holder: unknown, path: Path): Outcome {
  const [, prefix, name = key] = ANCHOR.exec(key) ?? [];
  const [stored, here] = [memberAsSaved(holder, name), [...path, name]];
  if (key === '$patch')
    return plain(
      value === 'delete' ? writeUnless(holder === UNKNOWN ? undefined : isAbsent(holder), path, 'remove') : [],
    );
  if (prefix === undefined) return merge(value, stored, here);
  if (prefix === '+') return plain(addition(value, stored, here).map((write) => ({ ...write, ifAbsent: true })));
  if (prefix !== '' && prefix !== '<') return plain([]);
  // A `+(key)` directly inside a condition is written, and the condition is passed over.
  const additions = Object.entries(isRecord(value) ? value : {}).filter(([inner]) => inner.startsWith('+('));
  if (additions.length > 0) return mergeRecord(Object.fromEntries(additions), stored, here);
  return { ...plain([]), [prefix ? 'global' : 'local']: fits(value, stored) };
}

function mergeRecord(pattern: JsonRecord, stored: unknown, path: Path): Outcome {
  return together(Object.entries(pattern).map(([key, value]) => mergeField(key, value, stored, path)));
}

function elementsOf(stored: unknown): unknown[] {
  if (stored === UNKNOWN) return [UNKNOWN];
  return Array.isArray(stored) ? stored : [];
}

/** An element with conditions is tried on every stored element. One with a global condition only tests. */
function mergeConditional(element: JsonRecord, stored: unknown, path: Path): Outcome {
  const { name: _, ...fields } = element;
  const outcomes = elementsOf(stored).map((item) => mergeRecord(fields, item, [...path, '*']));
  if (hasAnchor(element, ['<'])) return { ...plain([]), global: anyOf(outcomes.map(({ global }) => global)) };
  // Kyverno settles each `+(key)` on the first element that fits, and then treats the others alike.
  const first = outcomes.findIndex(({ local }) => local !== false);
  const doubted = (write: Write): Write => (write.ifAbsent ? { ...write, isCertain: false } : write);
  return plain(
    outcomes.flatMap(({ writes, local }, index) => provided(local, index > first ? writes.map(doubted) : writes)),
  );
}

function mergeKeyed(element: JsonRecord, mergeKey: string, stored: unknown, path: Path): Outcome {
  const { [mergeKey]: id, ...fields } = element;
  const here = [...path, '*'];
  // A variable for a container's name is nearly always that of an existing one.
  const isExisting = id === UNKNOWN && /ontainers$/.test(String(path.at(-1)));
  if (isExisting) return plain(mergeRecord(fields, UNKNOWN, here).writes);
  if (id === UNKNOWN || id === undefined || stored === UNKNOWN)
    return plain(writeUnless(undefined, here, fields.$patch ? 'remove' : 'append'));
  const twin = elementsOf(stored).find((item) => member(item, mergeKey) === id);
  if (twin) return mergeRecord(fields, twin, here);
  return plain(writeUnless(fields.$patch === 'delete', here, 'append'));
}

function replaceTolerations(pattern: unknown[], stored: unknown, path: Path): Write[] {
  const own = elementsOf(stored).filter((item) => !DEFAULT_TOLERATIONS.includes(String(member(item, 'key'))));
  const isKept = (item: unknown): Truth => anyOf(pattern.map((wanted) => isStored(wanted, item, path)));
  return writeUnless(stored === UNKNOWN ? undefined : allOf(own.map(isKept)), path);
}

function mergeList(pattern: unknown[], stored: unknown, path: Path): Outcome {
  const mergeKey = MERGE_KEYS.get(String(path.at(-1)));
  if (!mergeKey && !hasAnchor(pattern, ['', '<', '+'])) {
    const isOfPod = path.length === 2 && path[1] === 'tolerations';
    return plain(
      isOfPod ? replaceTolerations(pattern, stored, path) : writeUnless(isStored(pattern, stored, path), path),
    );
  }
  return together(
    pattern.map((element) => {
      if (!isRecord(element)) return plain(writeUnless(undefined, path));
      if (!mergeKey || hasAnchor(element, ['', '<']) || (!(mergeKey in element) && hasAnchor(element, ['+'])))
        return mergeConditional(element, stored, path);
      return mergeKeyed(element, mergeKey, stored, path);
    }),
  );
}

function merge(pattern: unknown, stored: unknown, path: Path): Outcome {
  if (isRecord(pattern)) return mergeRecord(pattern, stored, path);
  if (Array.isArray(pattern)) return mergeList(pattern, stored, path);
  return plain(writeUnless(isStored(pattern, stored, path), path, pattern === null ? 'remove' : 'set'));
}

/** The pattern's variables must have been filled in. */
export function mergeWrites(pattern: unknown, object: unknown): Write[] {
  const { writes, local, global } = merge(pattern, object, []);
  return provided(allOf([local, global]), writes);
}

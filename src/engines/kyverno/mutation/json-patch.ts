import { load } from 'js-yaml';
import { at, isRecord, type Path, stringAt } from '../../../model/json.ts';
import { allOf, type Truth } from '../policy/truth.ts';
import { isAbsent, memberAsSaved, sameValue, UNKNOWN } from '../policy/values.ts';
import { interpolate, type Scope, substitute } from '../policy/variables.ts';
import { isStored } from './stored.ts';
import { provided, type Write, writeUnless } from './writes.ts';

const parsed = new Map<string, unknown[]>();

/** Variables are set aside while the text is parsed: their braces and quotes are not YAML. */
function parse(text: string): unknown[] {
  const variables: string[] = [];
  const restore = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(restore);
    if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, restore(item)]));
    return typeof value === 'string'
      ? value.replace(/__variable(\d+)__/g, (_, index) => variables[index] ?? '')
      : value;
  };
  const masked = text.replace(
    /\{\{(?:\{\{[^{}]*\}\}|[^{}]|\{[^{}]*\})*\}\}/g,
    (variable) => `__variable${variables.push(variable) - 1}__`,
  );
  try {
    const operations = load(masked, { maxAliases: 0 });
    return Array.isArray(operations) ? operations.map(restore) : [];
  } catch {
    return [];
  }
}

/** The operations of `patchesJson6902`, with their variables filled in. None if it cannot be parsed. */
export function operationsIn(text: string, scope: Scope): unknown[] {
  const operations = parsed.get(text) ?? parse(text);
  parsed.set(text, operations);
  return operations.map((operation) => ({
    op: stringAt(operation, 'op'),
    path: interpolate(stringAt(operation, 'path') ?? '', scope),
    from: interpolate(stringAt(operation, 'from') ?? '', scope),
    value: substitute(at(operation, 'value'), scope),
  }));
}

function pathAt(operation: unknown, key: string): Path {
  const pieces = (stringAt(operation, key) ?? '').split('/').slice(1);
  return pieces.map((piece) => piece.replaceAll('~1', '/').replaceAll('~0', '~'));
}

function storedAt(object: unknown, path: Path): unknown {
  return path.reduce((value, key) => (String(key).includes('{{') ? UNKNOWN : memberAsSaved(value, key)), object);
}

function removal(object: unknown, path: Path): Write[] {
  const stored = storedAt(object, path);
  return writeUnless(stored === UNKNOWN ? undefined : isAbsent(stored), path, 'remove');
}

function writesOf(operation: unknown, object: unknown): Write[] {
  const [op, path, from] = [stringAt(operation, 'op'), pathAt(operation, 'path'), pathAt(operation, 'from')];
  if (op === 'remove') return removal(object, path);
  if (!['add', 'replace', 'copy', 'move'].includes(op ?? '')) return [];
  const value = op === 'copy' || op === 'move' ? storedAt(object, from) : at(operation, 'value');
  const vacated = op === 'move' ? removal(object, from) : [];
  if (op !== 'replace' && /^(-|\d+)$/.test(String(path.at(-1)))) {
    return [...vacated, { path, how: 'append', isCertain: true, repeats: true }];
  }
  const stored = storedAt(object, path);
  const how = isAbsent(stored) && Array.isArray(value) ? 'append' : 'set';
  return [...vacated, ...writeUnless(isStored(value, stored, path), path, how)];
}

export function patchWrites(operations: unknown[], object: unknown): Write[] {
  const passes = (test: unknown): Truth => sameValue(storedAt(object, pathAt(test, 'path')), at(test, 'value'));
  const tests = operations.filter((operation) => stringAt(operation, 'op') === 'test');
  return provided(
    allOf(tests.map(passes)),
    operations.flatMap((operation) => writesOf(operation, object)),
  );
}

// CEL values are plain JSON, read in place. An integer becomes a bigint only when an expression reaches it.
import { isRecord, type JsonRecord } from '../../model/json.ts';
import { isRedacted } from '../../model/redaction.ts';

/** Thrown in place of a value. It is no `Error`, as a stack trace would cost more than the evaluation. */
export class NoValue {
  readonly outcome: 'error' | 'unknown';
  readonly reason: string;

  constructor(outcome: NoValue['outcome'], reason: string) {
    this.outcome = outcome;
    this.reason = reason;
  }
}

/** What the API server would meet too. */
export function runtimeError(reason: string): NoValue {
  return new NoValue('error', reason);
}

/** A limit of ours. It may also be stored as a variable or a field, and is then thrown when read. */
export function notKnown(reason: string): NoValue {
  return new NoValue('unknown', reason);
}

export const NO_OVERLOAD = runtimeError('no such overload');

/** The result of `.?` and `[?]`. */
export class Optional {
  readonly content: unknown;

  constructor(content?: unknown) {
    this.content = content;
  }
}

export class Quantity {
  readonly nanos: bigint;

  constructor(nanos: bigint) {
    this.nanos = nanos;
  }
}

const OTHER_FIELDS = Symbol('other fields');
type CelMap = JsonRecord & { [OTHER_FIELDS]?: NoValue };

/** A copy whose other fields are unknown, where they would otherwise be absent. */
export function knownInPart<T extends object>(fields: T, reason: string): T {
  return { ...fields, [OTHER_FIELDS]: notKnown(reason) };
}

export function isMap(value: unknown): value is CelMap {
  return isRecord(value) && !(value instanceof Optional || value instanceof Quantity);
}

function isNumeric(value: unknown): value is bigint | number {
  return typeof value === 'bigint' || typeof value === 'number';
}

/** Every stored value passes through here before it is used. */
export function read(stored: unknown): unknown {
  if (stored instanceof NoValue) throw stored;
  if (isRedacted(stored)) throw notKnown('it reads a value that the snapshot leaves out');
  if (!Number.isInteger(stored)) return stored;
  if (!Number.isSafeInteger(stored)) throw notKnown('it reads a number too large to hold exactly');
  return BigInt(stored as number);
}

/** As it is stored, or undefined if it is absent. */
export function fieldOf(map: CelMap, key: string): unknown {
  const stored = Object.hasOwn(map, key) ? map[key] : undefined;
  if (stored instanceof NoValue) throw stored;
  if (stored === undefined && map[OTHER_FIELDS] && !Object.hasOwn(map, key)) throw map[OTHER_FIELDS];
  return stored;
}

export function keysOf(map: CelMap): string[] {
  if (map[OTHER_FIELDS]) throw map[OTHER_FIELDS];
  return Object.keys(map).filter((key) => fieldOf(map, key) !== undefined);
}

/**
 * CEL's `||` (`decisive` is true) and `&&` over any number of items. One decisive answer wins over every
 * failure. Short of that, unknown wins over an error, because it could have been decisive.
 */
export function decide<T>(decisive: boolean, items: readonly T[], test: (item: T, index: number) => unknown): boolean {
  let failure: NoValue | undefined;
  for (const [index, item] of items.entries()) {
    try {
      const answer = test(item, index);
      if (answer === decisive) return decisive;
      if (typeof answer !== 'boolean') failure ??= NO_OVERLOAD;
    } catch (thrown) {
      if (!(thrown instanceof NoValue)) throw thrown;
      if (!failure || (thrown.outcome === 'unknown' && failure.outcome === 'error')) failure = thrown;
    }
  }
  if (failure) throw failure;
  return !decisive;
}

/** Values of different types are unequal, except that numbers compare by value. */
export function equals(a: unknown, b: unknown): boolean {
  if (isNumeric(a) && isNumeric(b)) return a <= b && a >= b;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && decide(false, a, (item, index) => equals(read(item), read(b[index])));
  }
  if (isMap(a) && isMap(b)) {
    const keys = keysOf(a);
    const agrees = (key: string): boolean => fieldOf(b, key) !== undefined && equals(read(a[key]), read(b[key]));
    return keys.length === keysOf(b).length && decide(false, keys, agrees);
  }
  if (a instanceof Optional && b instanceof Optional) return equals(read(a.content), read(b.content));
  if (a instanceof Quantity) {
    if (!(b instanceof Quantity)) throw NO_OVERLOAD;
    return a.nanos === b.nanos;
  }
  return a === b;
}

export function listHas(list: unknown[], wanted: unknown): boolean {
  return decide(true, list, (item) => equals(wanted, read(item)));
}

/** Negative, zero or positive. */
export function compare(a: unknown, b: unknown): number {
  if (isNumeric(a) && isNumeric(b)) return a < b ? -1 : Number(a > b);
  if (typeof a === 'string' && typeof b === 'string') return Buffer.compare(Buffer.from(a), Buffer.from(b));
  if (typeof a === 'boolean' && typeof b === 'boolean') return Number(a) - Number(b);
  throw NO_OVERLOAD;
}

export function asText(value: unknown): string {
  if (typeof value !== 'string') throw NO_OVERLOAD;
  return value;
}

export function asList(value: unknown): unknown[] {
  if (!Array.isArray(value)) throw NO_OVERLOAD;
  return value;
}

export function asInt64(value: bigint): bigint {
  if (BigInt.asIntN(64, value) !== value) throw runtimeError('integer overflow');
  return value;
}

import {
  asInt64,
  compare,
  equals,
  fieldOf,
  isMap,
  listHas,
  NO_OVERLOAD,
  notKnown,
  Optional,
  read,
  runtimeError,
} from './values.ts';

type Binary = (a: unknown, b: unknown) => unknown;

function arithmetic(onInts: (a: bigint, b: bigint) => bigint): Binary {
  return (a, b) => {
    if (typeof a === 'bigint' && typeof b === 'bigint') return asInt64(onInts(a, b));
    if (typeof a === 'number' || typeof b === 'number') throw notKnown('it calculates with fractions');
    throw NO_OVERLOAD;
  };
}

function divisor(value: bigint): bigint {
  if (value === 0n) throw runtimeError('division by zero');
  return value;
}

const sum = arithmetic((a, b) => a + b);

function add(a: unknown, b: unknown): unknown {
  if (typeof a === 'string' && typeof b === 'string') return a + b;
  return Array.isArray(a) && Array.isArray(b) ? [...a, ...b] : sum(a, b);
}

function isIn(item: unknown, container: unknown): boolean {
  if (Array.isArray(container)) return listHas(container, item);
  if (!isMap(container)) throw NO_OVERLOAD;
  return typeof item === 'string' && fieldOf(container, item) !== undefined;
}

export const OPERATORS = {
  '==': equals,
  '!=': (a, b) => !equals(a, b),
  '<': (a, b) => compare(a, b) < 0,
  '<=': (a, b) => compare(a, b) <= 0,
  '>': (a, b) => compare(a, b) > 0,
  '>=': (a, b) => compare(a, b) >= 0,
  in: isIn,
  '+': add,
  '-': arithmetic((a, b) => a - b),
  '*': arithmetic((a, b) => a * b),
  '/': arithmetic((a, b) => a / divisor(b)),
  '%': arithmetic((a, b) => a % divisor(b)),
} satisfies Record<string, Binary>;

/** As it is stored, or undefined if it is absent. Null and the scalars have no members. */
export function memberOf(container: unknown, key: unknown): unknown {
  if (container instanceof Optional) return memberOf(read(container.content), key);
  if (isMap(container)) return typeof key === 'string' ? fieldOf(container, key) : undefined;
  if (!Array.isArray(container)) return undefined;
  if (typeof key === 'number') throw notKnown('it indexes a list with a fraction');
  if (typeof key !== 'bigint') throw runtimeError('unsupported index type in list');
  return container[Number(key)];
}

/** `a.b` and `a[b]`. After one optional step, the rest of a path is optional too. */
export function select(container: unknown, key: unknown, isOptional: boolean): unknown {
  const member = memberOf(container, key);
  if (isOptional || container instanceof Optional) return new Optional(member);
  if (member !== undefined) return read(member);
  throw runtimeError(`${Array.isArray(container) ? 'index out of bounds' : 'no such key'}: ${key}`);
}

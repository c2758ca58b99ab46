// The functions of Kubernetes' CEL that conditions commonly use. One that is not here is unknown.
import { findAll } from './regex.ts';
import {
  asInt64,
  asList,
  asText,
  compare,
  decide,
  equals,
  isMap,
  keysOf,
  listHas,
  NO_OVERLOAD,
  notKnown,
  Optional,
  Quantity,
  read,
  runtimeError,
} from './values.ts';

type CelFunction = (...args: unknown[]) => unknown;

function asIndex(value: unknown): number {
  if (typeof value !== 'bigint') throw NO_OVERLOAD;
  return Number(value);
}

function size(value: unknown): bigint {
  if (typeof value === 'string') return BigInt([...value].length);
  return BigInt((isMap(value) ? keysOf(value) : asList(value)).length);
}

/** At most `most` parts, the last holding the rest; all of them if that is negative. */
function split(text: string, separator: string, most: number): string[] {
  const parts = separator ? text.split(separator) : [...text];
  if (most < 0 || parts.length <= most) return parts;
  return most === 0 ? [] : [...parts.slice(0, most - 1), parts.slice(most - 1).join(separator)];
}

function replace(text: unknown, old: unknown, replacement: unknown, most: unknown = -1n): string {
  if (old === '') throw notKnown('it replaces the empty string');
  const times = asIndex(most);
  return split(asText(text), asText(old), times < 0 ? -1 : times + 1).join(asText(replacement));
}

function substring(text: unknown, from: unknown, to?: unknown): string {
  const characters = [...asText(text)];
  const [start, end] = [asIndex(from), to === undefined ? characters.length : asIndex(to)];
  if (start < 0 || start > end || end > characters.length) throw runtimeError('index out of range');
  return characters.slice(start, end).join('');
}

function position(within: unknown, wanted: unknown, end: 'first' | 'last'): bigint {
  if (Array.isArray(within)) {
    return BigInt(within[end === 'first' ? 'findIndex' : 'findLastIndex']((item) => equals(read(item), wanted)));
  }
  const text = asText(within);
  const offset = text[end === 'first' ? 'indexOf' : 'lastIndexOf'](asText(wanted));
  return offset < 0 ? -1n : size(text.slice(0, offset));
}

function toInt(value: unknown): bigint {
  if (typeof value === 'bigint') return value;
  if (typeof value === 'number') return asInt64(BigInt(Math.trunc(value)));
  if (!/^[+-]?\d+$/.test(asText(value))) throw runtimeError("type conversion error from 'string' to 'int'");
  return asInt64(BigInt(asText(value)));
}

function toText(value: unknown): string {
  if (typeof value === 'number') throw notKnown('it prints a fraction');
  return typeof value === 'bigint' || typeof value === 'boolean' ? String(value) : asText(value);
}

function extreme(list: unknown, sign: number): unknown {
  if (asList(list).length === 0) throw runtimeError('the list is empty');
  return asList(list)
    .map(read)
    .reduce((best, item) => (compare(item, best) * sign > 0 ? item : best));
}

function containsAll(list: unknown, wanted: unknown): boolean {
  return decide(false, asList(wanted), (item) => listHas(asList(list), read(item)));
}

const DECIMAL_UNITS = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P'];
const BINARY_UNITS = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi'];

function quantity(text: unknown): Quantity {
  const [, whole, fraction = '', unit = ''] = /^(-?\d{1,9})(?:\.(\d{1,9}))?([a-zA-Z]*)$/.exec(asText(text)) ?? [];
  const [decimal, binary] = [DECIMAL_UNITS.indexOf(unit), BINARY_UNITS.indexOf(unit)];
  const unusual = notKnown(`it reads the quantity "${text}"`);
  if (!whole || (decimal < 0 && binary < 0)) throw unusual;
  const scale = decimal >= 0 ? 1000n ** BigInt(decimal) : 1024n ** BigInt(binary) * 10n ** 9n;
  const [scaled, places] = [BigInt(whole + fraction) * scale, 10n ** BigInt(fraction.length)];
  if (scaled % places !== 0n) throw unusual;
  return new Quantity(scaled / places);
}

function compareQuantities(a: unknown, b: unknown): number {
  if (!(a instanceof Quantity && b instanceof Quantity)) throw NO_OVERLOAD;
  return compare(a.nanos, b.nanos);
}

export function contentOf(optional: unknown): unknown {
  if (!(optional instanceof Optional)) throw NO_OVERLOAD;
  return optional.content;
}

function unwrap(optional: unknown): unknown {
  if (contentOf(optional) === undefined) throw runtimeError('optional.none() dereference');
  return read(contentOf(optional));
}

/** By name and number of arguments, of which a method's receiver is the first. */
export const FUNCTIONS: Record<string, CelFunction> = {
  'size/1': size,
  'dyn/1': (value) => value,
  'int/1': toInt,
  'string/1': toText,

  'contains/2': (text, part) => asText(text).includes(asText(part)),
  'startsWith/2': (text, part) => asText(text).startsWith(asText(part)),
  'endsWith/2': (text, part) => asText(text).endsWith(asText(part)),
  'lowerAscii/1': (text) => asText(text).replace(/[A-Z]+/g, (run) => run.toLowerCase()),
  'upperAscii/1': (text) => asText(text).replace(/[a-z]+/g, (run) => run.toUpperCase()),
  'trim/1': (text) => asText(text).replace(/^\p{White_Space}+|(?<!\p{White_Space})\p{White_Space}+$/gu, ''),
  'split/2': (text, separator) => split(asText(text), asText(separator), -1),
  'split/3': (text, separator, most) => split(asText(text), asText(separator), asIndex(most)),
  'join/1': (list) => asList(list).map(read).map(asText).join(''),
  'join/2': (list, separator) => asList(list).map(read).map(asText).join(asText(separator)),
  'replace/3': replace,
  'replace/4': replace,
  'substring/2': substring,
  'substring/3': substring,
  'indexOf/2': (within, wanted) => position(within, wanted, 'first'),
  'lastIndexOf/2': (within, wanted) => position(within, wanted, 'last'),

  'matches/2': (text, pattern) => findAll(asText(text), asText(pattern), 1).length > 0,
  'find/2': (text, pattern) => findAll(asText(text), asText(pattern), 1)[0] ?? '',
  'findAll/2': (text, pattern) => findAll(asText(text), asText(pattern), -1),
  'findAll/3': (text, pattern, most) => findAll(asText(text), asText(pattern), asIndex(most)),

  'min/1': (list) => extreme(list, -1),
  'max/1': (list) => extreme(list, 1),
  'sets.contains/2': containsAll,
  'sets.equivalent/2': (a, b) => containsAll(a, b) && containsAll(b, a),
  'sets.intersects/2': (a, b) => decide(true, asList(a), (item) => listHas(asList(b), read(item))),

  'quantity/1': quantity,
  'compareTo/2': (a, b) => BigInt(compareQuantities(a, b)),
  'isGreaterThan/2': (a, b) => compareQuantities(a, b) > 0,
  'isLessThan/2': (a, b) => compareQuantities(a, b) < 0,

  'optional.none/0': () => new Optional(),
  'optional.of/1': (value) => new Optional(value),
  'hasValue/1': (optional) => contentOf(optional) !== undefined,
  'value/1': unwrap,
};

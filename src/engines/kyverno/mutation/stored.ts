import { isRecord, type Path } from '../../../model/json.ts';
import { allOf, type Truth } from '../policy/truth.ts';
import { isAbsent, memberAsSaved, sameValue, UNKNOWN } from '../policy/values.ts';

// The API server leaves these out when they are false. Other booleans keep false apart from unset.
const OMITTED_WHEN_FALSE = ['hostNetwork', 'hostPID', 'hostIPC', 'stdin', 'stdinOnce', 'tty', 'readOnly'];

// Whatever is written under these is stored, even if it is empty, zero or false.
const KEEPS_ANY_VALUE = ['nodeSelector', 'limits', 'requests', 'securityContext', 'labels', 'annotations'];

const SCALES: Record<string, number> = {
  '': 1,
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

function sameQuantity(a: unknown, b: unknown): Truth {
  const [first = Number.NaN, second = Number.NaN] = [a, b].map((quantity) => {
    const [, amount, suffix = ''] = /^([\d.]+)([a-zA-Z]{0,2})$/.exec(String(quantity)) ?? [];
    return Math.round(Number(amount) * (SCALES[suffix] ?? Number.NaN) * 1000);
  });
  return Number.isNaN(first + second) ? undefined : first === second;
}

/** Whether writing `value` would leave the stored field as it is, given that the server fills in defaults. */
export function isStored(value: unknown, stored: unknown, path: Path): Truth {
  const holder = String(path.at(-2));
  if (value === UNKNOWN && isAbsent(stored) && KEEPS_ANY_VALUE.includes(holder)) return false;
  if (value === UNKNOWN || stored === UNKNOWN) return undefined;
  const field = String(path.at(-1));
  if (isAbsent(stored)) {
    const isEmptyList = Array.isArray(value) && value.length === 0;
    return (
      isAbsent(value) ||
      value === '' ||
      isEmptyList ||
      (value === false && OMITTED_WHEN_FALSE.includes(field)) ||
      (field === 'resources' && sameValue(value, {}))
    );
  }
  if (Array.isArray(value) && Array.isArray(stored)) {
    return (
      value.length === stored.length &&
      allOf(value.map((item, index) => isStored(item, memberAsSaved(stored, index), [...path, index])))
    );
  }
  if (isRecord(value) && isRecord(stored)) {
    return allOf(
      Object.entries(value).map(([key, item]) => isStored(item, memberAsSaved(stored, key), [...path, key])),
    );
  }
  const same = sameValue(value, stored);
  const isQuantity = field === 'sizeLimit' || ['limits', 'requests', 'overhead'].includes(holder);
  return same === false && isQuantity && !isAbsent(value) ? sameQuantity(value, stored) : same;
}

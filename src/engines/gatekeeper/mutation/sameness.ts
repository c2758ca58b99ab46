// The API server defaults and normalises a mutated object before it compares it with the stored one.
import { unique } from '../../../model/collections.ts';
import { isRecord, type JsonRecord, recordAt } from '../../../model/json.ts';
import { isNumberedMarker, isRedacted } from '../../../model/redaction.ts';

export type Sameness = 'same' | 'different' | 'unknown';

const DEFAULTS: Record<string, unknown> = {
  apiVersion: 'v1',
  defaultMode: 420,
  divisor: '0',
  expirationSeconds: 3600,
  failureThreshold: 3,
  path: '/',
  periodSeconds: 10,
  protocol: 'TCP',
  scheme: 'HTTP',
  successThreshold: 1,
  terminationMessagePath: '/dev/termination-log',
  terminationMessagePolicy: 'File',
  timeoutSeconds: 1,
};

/** For other fields, such as `privileged`, false and 0 are stored, and differ from absent. */
const DROPPED_WHEN_ZERO = /^(host(Network|PID|IPC|Port)|stdin(Once)?|tty|readOnly|initialDelaySeconds)$/;

const HOLDS_QUANTITIES = /^(cpu|memory|ephemeral-storage|storage|hugepages-.*|sizeLimit|divisor|.+\/.+)$/;

const SUFFIXES = ['k', 'M', 'G', 'T', 'P', 'E'];

function quantityOf(value: unknown): number | undefined {
  const [, amount, suffix = ''] = /^(\d*\.?\d+(?:e\d+)?)([mkMGTPE]|[KMGTPE]i)?$/.exec(String(value)) ?? [];
  if (amount === undefined) return undefined;
  const power = SUFFIXES.indexOf(suffix.charAt(0).replace('K', 'k')) + 1;
  const scale = suffix === 'm' ? 0.001 : (suffix.endsWith('i') ? 1024 : 1000) ** power;
  return Math.round(Number(amount) * scale * 1000);
}

function isBlank(value: unknown, field: string): boolean {
  if (value === undefined || value === null || value === '') return true;
  if (Array.isArray(value)) return value.length === 0;
  if (isRecord(value))
    return /^(resources|limits|requests|nodeSelector)$/.test(field) && Object.keys(value).length === 0;
  return !value && DROPPED_WHEN_ZERO.test(field);
}

function withDefaultRequests(resources: JsonRecord): JsonRecord {
  return { ...resources, requests: { ...recordAt(resources, 'limits'), ...recordAt(resources, 'requests') } };
}

export function worstOf(answers: Sameness[]): Sameness {
  return (['different', 'unknown'] as const).find((answer) => answers.includes(answer)) ?? 'same';
}

export function sameOnceStored(stored: unknown, written: unknown, field: string): Sameness {
  if (stored === written || (isBlank(stored, field) && isBlank(written, field))) return 'same';
  if (written === undefined && Object.hasOwn(DEFAULTS, field) && DEFAULTS[field] === stored) return 'same';
  // Its default depends on the image's tag.
  if (written === undefined && field === 'imagePullPolicy') return stored === 'Never' ? 'different' : 'same';
  if (stored === undefined || written === undefined) return 'different';
  if (isRedacted(stored) || isRedacted(written))
    return [stored, written].every(isNumberedMarker) ? 'different' : 'unknown';
  if (Array.isArray(stored) && Array.isArray(written)) {
    if (stored.length !== written.length) return 'different';
    return worstOf(stored.map((item, index) => sameOnceStored(item, written[index], field)));
  }
  if (isRecord(stored) && isRecord(written)) {
    const full = field === 'resources' ? withDefaultRequests(written) : written;
    const keys = unique([...Object.keys(stored), ...Object.keys(full)]);
    return worstOf(keys.map((key) => sameOnceStored(stored[key], full[key], key)));
  }
  const quantity = HOLDS_QUANTITIES.test(field) ? quantityOf(stored) : undefined;
  return quantity !== undefined && quantity === quantityOf(written) ? 'same' : 'different';
}

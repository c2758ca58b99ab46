import { Environment, type ParseResult } from '@marcbachmann/cel-js';
import type { AdmissionRequest } from '../model/admission.ts';
import { at, isRecord, type JsonRecord } from '../model/json.ts';
import type { GroupVersion } from './rules.ts';

/** `error` is one that the API server would meet too. `unknown` is a limit of ours. */
export type CelResult = { outcome: 'value'; value: unknown } | { outcome: 'error' | 'unknown'; reason: string };

class NotKnown extends Error {}

const programs = new Map<string, ParseResult>();
let environment: Environment | undefined;

export function evaluateCel(expression: string, variables: JsonRecord): CelResult {
  environment ??= new Environment({
    unlistedVariablesAreDyn: true,
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
  });
  try {
    const program = programs.get(expression) ?? environment.parse(expression);
    programs.set(expression, program);
    return { outcome: 'value', value: program(variables) };
  } catch (error) {
    if (error instanceof NotKnown) return { outcome: 'unknown', reason: error.message };
    const reason = String(at(error, 'summary') ?? error);
    return { outcome: at(error, 'code') === 'no_such_key' ? 'error' : 'unknown', reason };
  }
}

function toCel(value: unknown): unknown {
  if (Number.isInteger(value)) return BigInt(value as number);
  if (Array.isArray(value)) return value.map(toCel);
  if (!isRecord(value)) return value;
  const present = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(present.map(([key, item]) => [key, toCel(item)]));
}

function withUnknown(target: JsonRecord, key: string, reason: string): JsonRecord {
  return Object.defineProperty(target, key, {
    enumerable: true,
    get() {
      throw new NotKnown(reason);
    },
  });
}

/** `object`, `oldObject` and `request`, as the API server binds them. Empty fields are absent. */
export function variablesOf(request: AdmissionRequest, as?: GroupVersion): JsonRecord {
  const { resource, requester } = request;
  const asked = { group: resource.group, version: request.version };
  const attributes = toCel({
    operation: request.operation,
    kind: { ...(as ?? asked), kind: resource.kind },
    resource: { ...(as ?? asked), resource: resource.plural },
    requestKind: { ...asked, kind: resource.kind },
    requestResource: { ...asked, resource: resource.plural },
    subResource: request.subresource || undefined,
    requestSubResource: request.subresource || undefined,
    name: request.name || undefined,
    namespace: request.namespace || undefined,
    dryRun: request.dryRun ?? false,
    userInfo: requester && { username: requester.user, groups: requester.groups },
  }) as JsonRecord;
  if (!requester) withUnknown(attributes, 'userInfo', 'it depends on the requester');
  const variables = { request: attributes, object: toCel(request.object), oldObject: toCel(request.oldObject) };
  return withUnknown(variables, 'authorizer', 'it needs the authorizer');
}

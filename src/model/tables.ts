import type { Ref } from './ref.ts';

export type PolicyRow = {
  object: Ref;
  /** The engine's own word. */
  reported: string;
  effective: 'enforced' | 'partial' | 'not-enforced' | 'audit-only' | 'unused' | 'unknown';
  reason: string;
};

export type WebhookRow = {
  /** The configuration. */
  object: Ref;
  name: string;
  type: 'mutating' | 'validating';
  intercepts: string[];
  failurePolicy: 'Fail' | 'Ignore';
  timeoutSeconds: number;
  backend: string;
  health: 'up' | 'down' | 'external' | 'unknown';
  reason: string;
};

export type FinalizerVerdict = {
  name: string;
  /** A stable word such as `node-gone`, `in-use` or `waiting`. */
  verdict: string;
  reason: string;
};

export type DeletionRow = { object: Ref; since: string; finalizers: FinalizerVerdict[] };

export type TraceStep = {
  type: string;
  name: string;
  object: Ref;
  verdict: 'called' | 'skipped' | 'unknown';
  reason: string;
};

import type { Engine } from '../../model/engine.ts';

export const kyverno: Engine = {
  name: 'Kyverno',
  groups: ['kyverno.io', 'policies.kyverno.io'],
  checks: [],
  reads: [],
};

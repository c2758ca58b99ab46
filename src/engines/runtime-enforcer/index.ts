import type { Engine } from '../../model/engine.ts';

export const runtimeEnforcer: Engine = {
  name: 'Runtime Enforcer',
  groups: ['security.rancher.io', 'runtimeenforcer.kubewarden.io'],
  checks: [],
  reads: [],
};

import type { Engine } from '../../model/engine.ts';

export const securityProfiles: Engine = {
  name: 'Security Profiles Operator',
  groups: ['security-profiles-operator.x-k8s.io'],
  checks: [],
  reads: [],
};

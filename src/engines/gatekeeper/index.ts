import type { Engine } from '../../model/engine.ts';

export const gatekeeper: Engine = {
  name: 'Gatekeeper',
  groups: ['templates.gatekeeper.sh', 'mutations.gatekeeper.sh'],
  checks: [],
  reads: [],
};

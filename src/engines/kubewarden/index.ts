import type { Engine } from '../../model/engine.ts';
import { webhookOwner } from './owner.ts';
import { GROUP } from './policies.ts';
import { KUBEWARDEN_READS } from './servers.ts';
import { policyRows } from './status.ts';

export const kubewarden: Engine = {
  name: 'Kubewarden',
  groups: [GROUP],
  checks: [],
  reads: KUBEWARDEN_READS,
  policies: policyRows,
  webhookOwner,
};

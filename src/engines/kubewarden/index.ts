import type { Engine } from '../../model/engine.ts';

export const kubewarden: Engine = { name: 'Kubewarden', groups: ['policies.kubewarden.io'], checks: [], reads: [] };

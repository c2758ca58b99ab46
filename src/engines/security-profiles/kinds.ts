import type { Context } from '../../model/check.ts';
import { seen } from '../../model/cluster.ts';
import { collect } from '../../model/collections.ts';
import { defineKind } from '../../model/kinds.ts';
import type { KubeObject } from '../../model/object.ts';

export const GROUP = 'security-profiles-operator.x-k8s.io';

export const PROFILE_KINDS = ['SeccompProfile', 'SelinuxProfile', 'RawSelinuxProfile', 'AppArmorProfile'].map((kind) =>
  defineKind(GROUP, kind),
);
export const NODE_STATUS = defineKind(GROUP, 'SecurityProfileNodeStatus');
export const BINDING = defineKind(GROUP, 'ProfileBinding');
export const RECORDING = defineKind(GROUP, 'ProfileRecording');
export const DAEMON_CONFIG = defineKind(GROUP, 'SecurityProfilesOperatorDaemon');

export function isSelinux({ kind }: KubeObject): boolean {
  return kind.endsWith('SelinuxProfile');
}

/** The profiles that can be seen, of all four kinds. */
function allProfiles(context: Context): Promise<KubeObject[]> {
  return collect(PROFILE_KINDS, async (kind) => seen(await context.cluster.list(kind)));
}

/** With `-n`, the profiles of that namespace and the cluster-scoped ones. */
export async function profilesInScope(context: Context): Promise<KubeObject[]> {
  const { namespace } = context.options;
  const profiles = await context.derive(allProfiles);
  return profiles.filter(({ metadata }) => !namespace || (metadata.namespace ?? namespace) === namespace);
}

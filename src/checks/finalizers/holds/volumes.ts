import type { Context } from '../../../model/check.ts';
import { known, type Read, unknownLike } from '../../../model/cluster.ts';
import { stringAt } from '../../../model/json.ts';
import { defineKind } from '../../../model/kinds.ts';
import { isDeleting, type KubeObject } from '../../../model/object.ts';
import { qualifiedName } from '../../../model/ref.ts';
import { listed } from '../../../model/wording.ts';
import { waitingFor } from './contents.ts';
import { type Hold, rightful, unknownHold } from './hold.ts';
import { placements } from './pods.ts';

export const VOLUME = defineKind('', 'PersistentVolume');

/** Undefined if no pod uses the claim. A pod that has finished still does. */
export async function claimHold(context: Context, claim: KubeObject, name: string): Promise<Hold | undefined> {
  const placed = await context.derive(placements);
  if (!placed.known) return unknownHold(name, placed.reason);
  const users = placed.value.users.get(qualifiedName(claim)) ?? [];
  const living = users.filter((pod) => !isDeleting(pod)).map(({ metadata }) => metadata.name);
  if (living.length > 0) return rightful(name, `mounted by pod ${listed(living, 2)}`, 'in-use');
  return users.length > 0 ? waitingFor(context, name, users) : undefined;
}

async function claimsOfVolumes(context: Context): Promise<Read<Map<string, string>>> {
  const claims = new Map<string, string>();
  const read = await context.cluster.scan(VOLUME, {}, (volume) => {
    if (!isDeleting(volume) || stringAt(volume, 'status', 'phase') !== 'Bound') return;
    const claim = ['namespace', 'name'].map((key) => stringAt(volume, 'spec', 'claimRef', key));
    claims.set(volume.metadata.name, claim.join('/'));
  });
  return read.known ? known(claims) : unknownLike(read);
}

/** Undefined if the volume is not bound. While it is, every one of its finalizers rightly stays. */
export async function volumeHold(context: Context, volume: KubeObject, name: string): Promise<Hold | undefined> {
  const claims = await context.derive(claimsOfVolumes);
  if (!claims.known) return unknownHold(name, claims.reason);
  const claim = claims.value.get(volume.metadata.name);
  return claim ? rightful(name, `bound to claim ${claim}`, 'in-use') : undefined;
}
